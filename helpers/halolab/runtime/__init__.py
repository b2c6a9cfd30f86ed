"""Reads and compiles CUDA source, checks arguments and launches on either backend."""

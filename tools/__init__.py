"""Benchmarks, sweeps and recorders. Run each from the clone: python -m tools.NAME"""

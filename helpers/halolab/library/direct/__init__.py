"""Kernels for few filters in a group, and for one filter of any shape."""

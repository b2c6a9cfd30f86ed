"""Fit the prices in halolab/library/tensor_cores/costs.py to times from a GPU."""

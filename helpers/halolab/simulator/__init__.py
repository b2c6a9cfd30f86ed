"""Parses PTX and runs it with NumPy. Knows nothing of convolution, compilers or Jupyter.

Every value is an array that broadcasts to (blocks, threads per block). A loop counter has shape
(1, 1), `threadIdx.x` has shape (1, threads) and `blockIdx.x` has shape (blocks, 1), so work that
threads have in common is done once. Arrays in registers are never changed in place.
"""

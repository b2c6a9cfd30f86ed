"""`conv2d` and `correlate`, from the kernels that came with the package."""

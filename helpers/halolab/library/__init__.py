"""`conv2d` and `correlate`, from the shipped kernels only."""

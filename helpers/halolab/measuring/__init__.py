"""Time kernels on a real GPU, keep those times in recordings, and compare with peers."""

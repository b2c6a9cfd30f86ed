"""What kernels are asked to compute: inputs, and the right answers in float64."""

"""Kernels in learners' styles with their times on an H100, and the scripts that take those."""

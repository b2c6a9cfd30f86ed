"""Exercises in which the kernel is given, and the learner writes its launch in plain CuPy."""

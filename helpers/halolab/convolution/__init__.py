"""Shapes, the float64 reference, and how each course kernel is launched."""

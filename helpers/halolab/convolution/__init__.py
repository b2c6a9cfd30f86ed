"""Shapes, the float64 reference, and how each course kernel is launched."""

from halolab.convolution import fast_catalog as fast_catalog  # importing it fills the catalog

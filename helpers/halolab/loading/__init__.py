"""`load` and what it gives, and the stand-in for CuPy that is built on it."""

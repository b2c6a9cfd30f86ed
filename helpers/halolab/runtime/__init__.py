"""Checked launches, their arguments, and the two backends that run them."""

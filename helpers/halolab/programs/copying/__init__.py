"""Copies and memsets: carrying them out, and what can be wrong with them."""

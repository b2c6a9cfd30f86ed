"""Figures, listings and widgets: data in, picture out."""

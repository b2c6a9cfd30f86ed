"""Mutation testing of the marker. See docs/checking.md."""

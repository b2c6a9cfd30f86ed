"""A class's submissions in, marks out."""

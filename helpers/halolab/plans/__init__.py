"""What a launch function launches for a problem."""

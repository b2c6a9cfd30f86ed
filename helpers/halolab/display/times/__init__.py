"""Charts of measured and estimated times."""

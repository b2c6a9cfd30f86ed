"""An instructor's side of a course folder: verifying exercises and making handouts."""

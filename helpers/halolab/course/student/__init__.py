"""A student's side of a course folder: progress, the contents page and JupyterLab."""

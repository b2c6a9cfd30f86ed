"""`halolab record`: measure every time that the course shows."""

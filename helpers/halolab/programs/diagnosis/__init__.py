"""From what went wrong in a running program to the line that is to blame, and why."""

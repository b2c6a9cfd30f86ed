"""What every part stands on: errors, files and child processes."""

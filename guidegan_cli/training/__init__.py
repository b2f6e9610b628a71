"""The training loop and the run directory, for any task."""

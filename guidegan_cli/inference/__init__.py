"""Applying trained models to inputs in memory and to files, for any task."""

"""Exporting models as graphs that run without guidegan, for any task."""

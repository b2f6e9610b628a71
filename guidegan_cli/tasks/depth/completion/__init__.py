"""Depth completion: filling holes and densifying sparse points."""

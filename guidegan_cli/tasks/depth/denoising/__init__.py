"""Correcting the noise of measured depth."""

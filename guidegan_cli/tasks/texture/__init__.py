"""Texture transfer: a sketch becomes a photo in the material of a patch."""

"""Guided depth upsampling and hole filling: depth takes the size and the edges of a photo of the same view."""

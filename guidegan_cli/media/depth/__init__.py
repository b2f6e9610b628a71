"""Depth maps, as (H, W) arrays that keep the numbers and the type of their file."""

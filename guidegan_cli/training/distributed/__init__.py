"""Data-parallel training: one process for each device, with gradients averaged at every step."""

"""Speed and memory, as ratios from one run. See `__main__`."""

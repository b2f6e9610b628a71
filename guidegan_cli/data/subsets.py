"""Deterministic subsets of examples. Usage errors are reported after this is imported, so it avoids NumPy."""


def get_evenly_spaced_indices(length: int, max_count: int) -> list[int]:
    """Return at most `max_count` evenly spaced indices in `range(length)`."""
    return sorted({index * length // max_count for index in range(max_count if length else 0)})

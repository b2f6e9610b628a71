"""The deterministic order in which training visits examples."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=8)
def get_permutation(length: int, *seed: int) -> np.ndarray:
    """Return the permutation of `range(length)` for `seed`. The array is cached, so do not modify it."""
    return np.random.default_rng(seed).permutation(length)


def get_shuffled_index(position: int, length: int, *seed: int) -> int:
    """Return the example at `position` in an endless stream that visits each of `length` examples once per epoch."""
    epoch, offset = divmod(position, length)
    return int(get_permutation(length, *seed, epoch)[offset])

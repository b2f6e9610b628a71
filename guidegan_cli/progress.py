"""Progress reporting for jobs that process a known number of items."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """What a `progress` callback receives after each item."""

    completed: int
    total: int


type ProgressCallback = Callable[[Progress], object]

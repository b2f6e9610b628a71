"""The eight ways in which a file can store an image rotated or flipped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Orientation(NamedTuple):
    """The steps from stored pixels to displayed ones, in order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: int) -> "Orientation":
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> "Orientation":
        """Read FFmpeg's 3×3 matrix, which maps (x, y) to (a·x + c·y, b·x + d·y)."""
        a, b, _, c, d, *_ = matrix
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def invert(self) -> "Orientation":
        return Orientation(True, self.flip_y, self.flip_x) if self.transpose else self

    def apply(self, pixels: np.ndarray) -> np.ndarray:
        """Return a view of (H, W, ...) pixels after the steps."""
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

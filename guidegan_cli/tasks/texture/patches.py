"""Square patches of material within the network's square, and where they go."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from scipy import ndimage
from torch import Tensor

from guidegan_cli.ops.conversion import hwc_to_nchw, image_to_uint8, nchw_to_hwc
from guidegan_cli.ops.image import center_crop_square
from guidegan_cli.tasks.texture.config import Tiling
from guidegan_cli.tasks.texture.tiling import tile_patch

PATCH_WIDTH_RANGE = 20 / 128, 40 / 128  # relative to the image's side, as in the authors' training
MAX_OUTLINE_GAP = 7 / 128  # the widest break in an outline that still encloses


class Square(NamedTuple):
    left: int
    top: int
    width: int

    @classmethod
    def from_center(cls, x: float, y: float, width: float) -> "Square":
        rounded_width = max(1, round(width))
        return cls(
            int(np.floor(x - rounded_width / 2 + 0.5)), int(np.floor(y - rounded_width / 2 + 0.5)), rounded_width
        )

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[max(0, self.top) : self.top + self.width, max(0, self.left) : self.left + self.width]


class Patch(NamedTuple):
    square: Square
    pixels: np.ndarray  # (width, width, 3) uint8

    @classmethod
    def from_image(cls, material: Image.Image, square: Square) -> "Patch":
        return cls(square, nchw_to_hwc(resize_to_patch(image_to_uint8(material), square.width)).numpy())

    def tile(self, side: int, tiling: Tiling) -> np.ndarray:
        return nchw_to_hwc(tile_patch(hwc_to_nchw(self.pixels), torch.tensor(self.square[:2]), side, tiling)).numpy()


def resize_to_patch(material: Tensor, width: int) -> Tensor:
    """Downsample an image's central square to (1, 3, width, width) uint8."""
    # Not `resize`, whose two steps cannot be traced for a width that comes from an input's values.
    square = center_crop_square(material).float().contiguous()
    return F.interpolate(square, (width, width), mode="bicubic", antialias=True).round().clamp(0, 255).byte()


def _compute_coverage(mask: np.ndarray, width: int) -> np.ndarray:
    """Return the mask's mean over the square that is centered on each pixel."""
    return ndimage.uniform_filter(mask.astype(np.float32), width, mode="constant")


def sample_square(mask: np.ndarray, rng: np.random.Generator) -> Square:
    """Return a square of a trained width that lies in the image, and on the object as far as possible."""
    width = min(*mask.shape, max(1, round(rng.uniform(*PATCH_WIDTH_RANGE) * max(mask.shape))))
    half, (rows, columns) = width // 2, (side - width + 1 for side in mask.shape)
    coverage = _compute_coverage(mask, width)[half : half + rows, half : half + columns]
    top, left = divmod(int(rng.choice(np.flatnonzero(coverage >= 0.95 * coverage.max() - 1e-4))), columns)
    return Square(left, top, width)


def find_interior_square(stroke_map: np.ndarray) -> Square:
    """Return a square within a sketch's outline."""
    side = len(stroke_map)
    gap = round(MAX_OUTLINE_GAP * side) | 1
    outline = ndimage.maximum_filter(stroke_map > 0, gap)
    inside = np.ones_like(outline)
    for turns in range(4):  # A pixel is inside if there is a line in every direction from it.
        inside &= np.rot90(np.maximum.accumulate(np.rot90(outline, turns)), -turns)
    interior_distance = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1] - gap // 2
    width = round(
        np.clip(1.2 * interior_distance.max(), PATCH_WIDTH_RANGE[0] * side, np.mean(PATCH_WIDTH_RANGE) * side)
    )
    # Among equal positions the lower is preferred, since a handle's loop is above its bag.
    y = np.linspace(0, 1, side)[:, None]
    score = 4 * _compute_coverage(interior_distance > 0, width) + 0.3 * interior_distance / side + 0.6 * y
    row, column = divmod(int(score.argmax()), side)
    return Square(column - width // 2, row - width // 2, width)


def compute_region_labels(stroke_map: np.ndarray, patches: Sequence[Patch]) -> np.ndarray:
    """Return the index of the patch that each pixel belongs to. Borders follow the lines where they can."""
    if len(patches) == 1:
        return np.zeros(stroke_map.shape, int)
    from skimage.segmentation import watershed  # Deferred: it is slow to import

    markers = np.zeros(stroke_map.shape, int)
    for index, patch in enumerate(patches, 1):
        markers[patch.square.window] = index
    return watershed(-ndimage.distance_transform_edt(stroke_map == 0).clip(max=len(stroke_map) / 40), markers) - 1

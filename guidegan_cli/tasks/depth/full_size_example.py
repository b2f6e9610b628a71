"""What the training examples of completion and denoising share: an input of the ground truth's size."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from torch import Tensor

from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.depth.crop_sampler import RgbdCropSampler
from guidegan_cli.tasks.depth.degradations import fill_with_nearest

SYNTHETIC_FACTOR = 0.3  # of `data.synthetic_fraction`: a hole's content is a matter of real scenes' statistics
PLANE_PROBABILITY = 0.03  # of replacing the depth by a plane, on which the photo is only a texture
OUTDOOR_PROBABILITY = 0.12  # of moving the farthest surface toward the horizon


class FullSizeExample(NamedTuple):
    """Tensors of shape (1, C, H, W), with holes as zeros. The ground truth has a mean of one."""

    depth: Tensor
    guide: Tensor
    ground_truth: Tensor

    @classmethod
    def from_arrays(cls, depth: np.ndarray, photo: np.ndarray, ground_truth: np.ndarray) -> Self:
        return cls(*(hwc_to_nchw(array).float() for array in (depth, photo, ground_truth)))


def sample_clean_crop(
    crops: RgbdCropSampler, position: int, rng: Generator, candidate_count: int, short_side: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a photo, depth that has a mean of one and no holes, and where that depth is ground truth."""
    if rng.random() < SYNTHETIC_FACTOR * crops.config.synthetic_fraction:
        photo, disparity = crops.sample_synthetic(position, rng, candidate_count)
        depth = np.divide(1, disparity, out=np.zeros_like(disparity), where=disparity > 0)
    else:
        photo, depth = crops.sample_real(position, rng, candidate_count, short_side)
    valid = depth > 0
    depth = fill_with_nearest(depth, valid)
    depth = _vary_geometry(depth, rng) if crops.config.augment else depth
    return photo, (depth / depth[valid].mean(dtype=np.float64)).astype(np.float32), valid


def _vary_geometry(depth: np.ndarray, rng: Generator) -> np.ndarray:
    choice = rng.random()
    if choice < PLANE_PROBABILITY:
        y, x = (np.linspace(0, rng.normal(), length) for length in depth.shape)
        disparity = y[:, None] + x
        return 1 / (disparity - disparity.min() + rng.uniform(0.3, 3))
    if choice < PLANE_PROBABILITY + OUTDOOR_PROBABILITY:  # An offset in disparity keeps planes planar.
        return 1 / (1 / depth - rng.uniform(0.3, 0.85) / depth.max())
    return depth

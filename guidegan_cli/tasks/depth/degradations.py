"""The benchmarks' protocols for downsampling ground-truth depth."""

import numpy as np
from torch import Tensor

from guidegan_cli.ops.shapes import Size
from guidegan_cli.tasks.depth.resampling import resize_bicubic, sample_centers, sample_corners


def fill_with_nearest(depth: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Give each hole its nearest valid value, as benchmarks do before they resize."""
    if valid.all():
        return depth
    from scipy.ndimage import distance_transform_edt  # Deferred: `translate` does not need it.

    return depth[tuple(distance_transform_edt(~valid, return_distances=False, return_indices=True))]


def downsample_by_protocol(protocol: str, ground_truth: Tensor, valid: Tensor, size: Size) -> Tensor:
    """Return (N, 1, *size) from depth that has been filled wherever it is not `valid`. Sampled holes are zero."""
    if protocol == "bicubic":
        return resize_bicubic(ground_truth, size)
    return {"corner": sample_corners, "centre": sample_centers}[protocol](ground_truth * valid, size)

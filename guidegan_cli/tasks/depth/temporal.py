"""A recursive filter over a sequence of depth maps, which resets wherever the scene changes."""

from typing import NamedTuple

import torch
from torch import Tensor

from guidegan_cli.ops.image import box_filter, compute_luma, resize_uint8
from guidegan_cli.ops.shapes import get_spatial_size
from guidegan_cli.tasks.depth.resampling import max_filter_3x3, resize_bilinear, sample_centers

MAX_HISTORY_WEIGHT = 0.94
ANALYSIS_SIDE = 120  # the shorter side at which changes are detected, which averages noise away
LUMA_TOLERANCE = 20  # of 255
SHIFT_TOLERANCE = 0.35  # of the range in a 3×3 neighborhood
DEPTH_TOLERANCE = 0.04  # relative; a measurement that changes by more has moved
MOVED_FRACTION_TOLERANCE = 0.3
NEIGHBORHOOD_SIZE = 9


class _History(NamedTuple):
    depth: Tensor
    luma: Tensor  # filtered as the depth is, so that a slow change adds up until it is detected
    measured: Tensor


class TemporalFilter:
    def __init__(self) -> None:
        self._history: _History | None = None

    def apply(self, depth: Tensor, measured: Tensor, guide: Tensor, is_estimate: Tensor) -> Tensor:
        """Return `depth`, (1, 1, H, W), blended with earlier frames where `is_estimate` is true.

        `measured` is the sensor's depth, of any size and with holes as zeros, and `guide` is (1, 3, H, W) uint8.
        """
        height, width = get_spatial_size(guide)
        factor = max(1, min(height, width) // ANALYSIS_SIDE)
        size = max(1, height // factor), max(1, width // factor)
        luma, measured = compute_luma(resize_uint8(guide, size, "bilinear")), sample_centers(measured, size)
        if (history := self._history) and history.depth.shape == depth.shape:
            weight = MAX_HISTORY_WEIGHT * _compute_static_weight(history, luma, measured)
            luma = luma.lerp(history.luma, weight)
            weight = resize_bilinear(weight, (height, width)).to(depth.dtype)
            depth = depth.lerp(history.depth, weight).where(is_estimate, depth)
        self._history = _History(depth.clone(), luma, measured)
        return depth


def _compute_static_weight(history: _History, luma: Tensor, measured: Tensor) -> Tensor:
    """Return one where neither the photo nor the nearby measurements have changed, falling to zero."""
    # A hand-held camera shifts every edge by a pixel or two, which changes the luma by a part of its local range.
    local_range = torch.minimum(*(max_filter_3x3(x) + max_filter_3x3(-x) for x in (luma, history.luma)))
    luma_change = max_filter_3x3(((luma - history.luma).abs() - SHIFT_TOLERANCE * local_range).relu())
    is_comparable = (measured > 0) & (history.measured > 0)
    has_moved = is_comparable & ((measured - history.measured).abs() > DEPTH_TOLERANCE * measured)
    moved_count, count = (box_filter(mask.float(), NEIGHBORHOOD_SIZE) for mask in (has_moved, is_comparable))
    # Within a wide hole, the whole frame's measurements decide, which detects a cut between sequences.
    frame_fraction = has_moved.sum() / is_comparable.sum().clamp(min=1)
    moved_fraction = (moved_count + 0.02 * frame_fraction) / (count + 0.02)
    return (-((luma_change / LUMA_TOLERANCE) ** 4) - (moved_fraction / MOVED_FRACTION_TOLERANCE) ** 4).exp()

"""Completing a depth map of any size, with the network at a fixed working resolution."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.ops.image import box_filter, resize_uint8
from guidegan_cli.ops.shapes import Size, crop_to_size, get_spatial_size, pad_to_multiple, round_up
from guidegan_cli.ops.tiling import apply_tiled
from guidegan_cli.tasks.depth.completion.input_features import compute_completion_features
from guidegan_cli.tasks.depth.completion.network import CompletionNetwork
from guidegan_cli.tasks.depth.resampling import resize_bilinear

WORKING_SIDE = 240  # the shorter one, to within a whole reduction factor
MAX_WORKING_LENGTH = 1280  # of the longer side, since the plane fits take quadratic time in it
SEAM_WINDOW = 5
MAX_DEPTH_RATIO = 1e5  # Beyond it, the squared disparity would underflow in the plane fits.


class DepthEstimate(NamedTuple):
    depth: Tensor
    uncertainty: Tensor  # the median absolute error, in the depth's unit


class DepthCompleter(nn.Module):
    """`depth` is (N, 1, h, w) with holes as zeros, and `guide` is (N, 3, H, W) in [0, 255]."""

    def __init__(self, width: float = 1) -> None:
        super().__init__()
        self.network = CompletionNetwork(width)

    def forward(self, depth: Tensor, guide: Tensor) -> DepthEstimate:
        """Run the network on a depth map and a guide of one size."""
        (height, width), multiple = get_spatial_size(depth), self.network.size_multiple
        valid = depth > 0
        nearest = depth.where(valid, torch.inf).amin((2, 3), keepdim=True)
        disparity = (nearest / depth).clamp(min=1 / MAX_DEPTH_RATIO).where(valid, 0)
        padding = [0, round_up(width, multiple) - width, 0, round_up(height, multiple) - height]
        with torch.autocast(depth.device.type, enabled=False):
            features = compute_completion_features(F.pad(disparity, padding), pad_to_multiple(guide, multiple).float())
        disparity, uncertainty = (crop_to_size(x, (height, width)) for x in self.network(features))
        depth = nearest / disparity
        return DepthEstimate(depth, uncertainty * (depth / disparity).detach())

    def complete(self, depth: Tensor, guide: Tensor, uses_flips: bool = False) -> DepthEstimate:
        """Fill the holes of one depth map, and keep its other values. With `uses_flips`, average four passes."""
        size, working_size = get_spatial_size(depth), get_working_size(get_spatial_size(guide))
        inputs = _bin_samples(depth, working_size), resize_uint8(guide, working_size)
        views = [torch.cat(self(*inputs), 1)]
        if uses_flips:
            views += [torch.cat(self(*(x.flip(axes) for x in inputs)), 1).flip(axes) for axes in ((2,), (3,), (2, 3))]
        estimate = torch.stack(views).mean(0)
        filled, uncertainty = resize_bilinear(estimate, size).chunk(2, 1)
        merged = apply_tiled(lambda window: _merge(window.crop(depth), window.crop(filled)), size, SEAM_WINDOW)
        return DepthEstimate(merged, uncertainty)


def get_working_size(size: Size) -> Size:
    height, width = size
    factor: Any = torch.sym_max(
        (torch.sym_min(height, width) + WORKING_SIDE // 2) // WORKING_SIDE,
        (torch.sym_max(height, width) - 1) // MAX_WORKING_LENGTH + 1,
    )
    return (height + factor - 1) // factor, (width + factor - 1) // factor


def _merge(depth: Tensor, filled: Tensor) -> Tensor:
    """Fill the holes of `depth`. The measurements beside a hole have details that the working resolution lacks."""
    valid = depth > 0
    log_ratio = (depth / filled).where(valid, 1).log().clamp(-1, 1)
    correction = box_filter(log_ratio, SEAM_WINDOW) / (box_filter(valid.float(), SEAM_WINDOW) + 0.1)
    return depth.where(valid, filled * correction.exp())


def _bin_samples(depth: Tensor, size: Size) -> Tensor:
    """Return the mean of the samples whose centers fall in each pixel of `size`, or zero where there is none."""
    sums = torch.cat([depth, (depth > 0).float()], 1)
    for axis, (sample_count, pixel_count) in enumerate(zip(get_spatial_size(depth), size, strict=True), 2):
        indices = (2 * torch.arange(sample_count, device=depth.device) + 1) * pixel_count // (2 * sample_count)
        assignment = (indices == torch.arange(pixel_count, device=depth.device)[:, None]).float()
        sums = assignment @ sums if axis == 2 else sums @ assignment.T
    return sums[:, :1] / sums[:, 1:].clamp(min=1)

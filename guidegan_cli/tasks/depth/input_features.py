"""The fast network's inputs. All are relative to the local range of depth, which makes it scale-invariant."""

from math import pi
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.image import box_filter
from guidegan_cli.ops.shapes import Size, crop_to_size, get_spatial_size, pad_to_multiple
from guidegan_cli.tasks.depth.grid import SamplingGrid, TileLayout
from guidegan_cli.tasks.depth.hole_filling import fill_holes, upsample_bilateral
from guidegan_cli.tasks.depth.resampling import max_filter_3x3, resize_bicubic, sample_centers

MIN_RELATIVE_RANGE = 1e-3  # of the depth itself


class DepthFeatures(NamedTuple):
    """The output is `base + local_range × network(detail, context)`."""

    base: Tensor  # (N, 1, H, W): the filled map, upsampled
    local_range: Tensor  # (N, 1, H, W): nearly zero on a flat wall, so no texture can be copied there
    detail: Tensor  # (N, 10, H, W), padded for the network
    context: Tensor  # (N, 13, H / 4, W / 4), likewise
    bounds: Tensor  # (N, 2, h, w): the minimum and maximum depth near each sample


def downsample_guide(guide: Tensor, size: Size, is_averaged: bool) -> Tensor:
    """Downsample the guide as the depth was downsampled, so that the detail it loses indicates the depth's."""
    if not is_averaged:
        return sample_centers(guide, size)
    return torch.cat([resize_bicubic(channel.float().contiguous(), size) for channel in guide.split(1, 1)], 1)


def compute_input_features(
    low_res_depth: Tensor,
    colors: Tensor,
    guide: Tensor,
    layout: TileLayout,
    is_averaged: bool,
    multiple: int,
    level_count: int | None = 7,
) -> DepthFeatures:
    """Take the tile's depth, with holes as zeros, and its `downsample_guide` and guide, from 0 to 255."""
    size, valid = get_spatial_size(guide), low_res_depth > 0
    grid, guide = layout.make_grid(guide.device, multiple), pad_to_multiple(guide.contiguous() / 255, multiple)
    samples, bounds = fill_holes(low_res_depth, colors.contiguous() / 255, level_count)
    depth, colors = samples.split([1, 3], 1)
    negated_minimum, maximum = max_filter_3x3(bounds).chunk(2, 1)
    span = maximum + negated_minimum
    local_range = box_filter(span, 3) + MIN_RELATIVE_RANGE * maximum
    depth_differences, variance, slopes = _compute_neighborhood_statistics(depth, colors, local_range)
    level = (depth - maximum + span / 2) / local_range

    base, upsampled_colors, level = grid.sample_bicubic(torch.cat([samples, level], 1)).split([1, 3, 1], 1)
    scales = grid.sample_bilinear(torch.cat([local_range, box_filter(variance, 3).rsqrt(), slopes], 1))
    full_local_range, gain, slopes = scales.split([1, 1, 3], 1)
    color_residual = guide - upsampled_colors
    guided_filter_residual = (
        (color_residual * slopes).sum(1, keepdim=True).clamp_(-1, 1)
    )  # what a guided filter would add
    bilateral_residual = (upsample_bilateral(samples, guide, grid, gain.square(), channels=1) - base) / full_local_range
    # The constants bring each map to about unit variance.
    detail = [
        3 * level,
        3 * bilateral_residual,
        3 * guided_filter_residual,
        2 * _compute_sample_proximity(valid, grid) - 1,
        (color_residual * (1.5 * gain)).clamp_(-4, 4),
        (guide + 0.04).log_().add_(1),
    ]
    ones = torch.ones_like(depth)
    log_scale = (ones * layout.size[1] / layout.low_res_size[1]).log2() - 3
    relative = (local_range / maximum).log() / 2 + 1.5
    context = [
        2.5 * depth_differences,
        relative,
        span / local_range - 1,
        valid.float() - 1,
        log_scale,
        ones * (2 * is_averaged - 1),
    ]
    quarter_context = layout.make_grid(guide.device, multiple, stride=4).sample_bilinear(torch.cat(context, 1))
    fine, coarse = (
        tensor.contiguous(memory_format=torch.channels_last) for tensor in (torch.cat(detail, 1), quarter_context)
    )
    # Copies, since views would keep the neighboring channels in memory.
    base, full_local_range = (crop_to_size(tensor, size).clone() for tensor in (base, full_local_range))
    return DepthFeatures(base, full_local_range, fine, coarse, torch.cat([-negated_minimum, maximum], 1))


def _compute_neighborhood_statistics(
    depth: Tensor, colors: Tensor, local_range: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the depth differences to the 8 neighbors, their color variance, and the slope of depth over color."""
    height, width = get_spatial_size(depth)
    samples = torch.cat([depth, colors], 1).contiguous()
    padded = F.pad(samples, [1, 1, 1, 1], mode="replicate")
    windows = [padded.narrow(2, y, height).narrow(3, x, width) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    depth_differences, color_differences = torch.stack(windows, 2).sub_(samples[:, :, None]).split([1, 3], 1)
    depth_differences = depth_differences / local_range[:, None]
    noise = 0.005 + 0.03 * colors.mean(1, keepdim=True)
    variance = color_differences.square().mean(2).sum(1, keepdim=True) + noise.square()
    return depth_differences[:, 0], variance, (color_differences * depth_differences).mean(2) / variance


def _compute_sample_proximity(valid: Tensor, grid: SamplingGrid) -> Tensor:
    """Return one at each valid sample, falling to zero midway between samples and in holes."""
    cosine_y, cosine_x = (torch.cos(2 * pi * (axis.coordinates - axis.coordinates.floor())) for axis in grid)
    return (0.5 + (cosine_y[:, None] + cosine_x) / 4) * grid.sample_nearest(valid.float())

"""Propagating depth samples by color similarity: to the pixels between them, and into holes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.image import box_filter
from guidegan_cli.ops.shapes import get_spatial_size, is_true_outside_export, pad_to_multiple
from guidegan_cli.tasks.depth.grid import SamplingGrid, select_indices
from guidegan_cli.tasks.depth.resampling import max_filter_3x3

HOLE_COLOR_SHARPNESS = 100  # Colors a tenth apart count as different surfaces.


def upsample_bilateral(
    samples: Tensor, guide: Tensor, grid: SamplingGrid, sharpness: Tensor | float, channels: int
) -> Tensor:
    """Return each pixel's mean of the four samples around it, weighted by distance and by color similarity.

    `samples` is depth and color, (N, 4, h, w), of which the first `channels` are returned at the guide's size.
    """
    guide = guide.contiguous()
    total, weights = (guide.new_zeros(guide.shape[0], count, *get_spatial_size(guide)) for count in (channels, 1))
    for columns, column_weights in grid.x.linear:
        column_samples = select_indices(samples, 3, columns)
        for rows, row_weights in grid.y.linear:
            neighbors = select_indices(column_samples, 2, rows)
            color_distance = (
                (neighbors[:, 1:] - guide).square_().sum(1, keepdim=True).mul_(sharpness).add_(0.1).square_()
            )
            weight = (row_weights[:, None] * column_weights + 0.01) / color_distance
            total.addcmul_(weight, neighbors[:, :channels])
            weights += weight
    return total.div_(weights)


def fill_holes(depth: Tensor, colors: Tensor, level_count: int | None = 7) -> tuple[Tensor, Tensor]:
    """Fill the zeros of `depth`, (N, 1, h, w), from a pyramid of its other values, which are unchanged.

    Return each pixel's depth with the color of its source, (N, 4, h, w), and the negated minimum and the maximum
    of the nearby values that it could have taken, (N, 2, h, w). What is still empty after `level_count` pyramid levels
    takes the mean of its neighbors, or else of the whole map. A `level_count` of None promises that there are no holes.
    """
    samples, bounds = torch.cat([depth, colors], 1), torch.cat([-depth, depth], 1)
    return (samples, bounds) if level_count is None else _fill_level(samples, bounds, depth > 0, colors, level_count)


def _fill_level(
    samples: Tensor, bounds: Tensor, valid: Tensor, colors: Tensor, level_count: int
) -> tuple[Tensor, Tensor]:
    if is_true_outside_export(valid.all()):
        return samples, bounds
    valid_samples, extremes = samples.where(valid, 0), bounds.where(valid, -torch.inf)
    if not level_count:
        mean = valid_samples.sum((2, 3), keepdim=True) / valid.sum((2, 3), keepdim=True)
        valid_fraction = box_filter(valid.float(), 3)
        means = torch.where(valid_fraction > 0, box_filter(valid_samples, 3) / valid_fraction, mean)
        maximum = torch.where(valid_fraction > 0, max_filter_3x3(extremes), extremes.amax((2, 3), keepdim=True))
        return samples.where(valid, means), bounds.where(valid, maximum)
    pooled = F.avg_pool2d(pad_to_multiple(torch.cat([valid.float(), valid_samples, colors], 1), 2), 2)
    valid_fraction, sums, pooled_colors = pooled.split([1, 4, 3], 1)
    maximum = F.max_pool2d(pad_to_multiple(extremes, 2), 2)
    means, maximum = _fill_level(
        sums / valid_fraction.clamp(min=0.1), maximum, valid_fraction > 0, pooled_colors, level_count - 1
    )
    grid = SamplingGrid.for_upsampling_2x(get_spatial_size(valid), valid.device)
    interpolated = upsample_bilateral(means, colors, grid, HOLE_COLOR_SHARPNESS, channels=4)
    return samples.where(valid, interpolated), bounds.where(valid, grid.sample_bilinear(max_filter_3x3(maximum)))

"""Self-ensembling over flipped views, whose errors differ. This is `quality="best"`."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.image import box_filter
from guidegan_cli.ops.shapes import get_spatial_size
from guidegan_cli.tasks.depth.resampling import resize_bicubic, shift

# By the axes that are flipped. Real frames are never flipped vertically in training, so those views weigh less.
VIEW_WEIGHTS = {(): 3 / 8, (3,): 3 / 8, (2,): 1 / 8, (2, 3): 1 / 8}
MIN_RELATIVE_UNCERTAINTY = 1e-5  # of the depth
SOLVER_ITERATIONS = 8


def average_over_flips(
    upsample: Callable[[Tensor, Tensor], Tensor], low_res_depth: Tensor, guide: Tensor, are_point_samples: bool
) -> Tensor:
    """Return the weighted mean of `upsample(low_res_depth, guide)` over the views, each flipped back."""
    mean, views = torch.zeros_like(guide[:, :1], dtype=low_res_depth.dtype), []
    for axes, weight in VIEW_WEIGHTS.items():
        # A point lies at the later of its block's two middle pixels, which a flip makes the earlier.
        dy, dx = (
            int(are_point_samples and axis in axes and guide.shape[axis] % (2 * low_res_depth.shape[axis]) == 0)
            for axis in (2, 3)
        )
        view = shift(upsample(low_res_depth.flip(axes), shift(guide.flip(axes), dy, dx)), -dy, -dx).flip(axes)
        mean.add_(view, alpha=weight)
        if not are_point_samples:
            views.append(view)
    if are_point_samples:
        return mean
    uncertainty = box_filter(torch.cat(views).sub_(mean).abs_().mean(0, keepdim=True), 3)
    return enforce_data_consistency(mean, low_res_depth, uncertainty + MIN_RELATIVE_UNCERTAINTY * mean.abs())


def enforce_data_consistency(depth: Tensor, low_res_depth: Tensor, uncertainty: Tensor) -> Tensor:
    """Return depth that downsamples to `low_res_depth`, changed most where it is uncertain, by conjugate gradients."""

    def downsample(tensor: Tensor) -> Tensor:
        return resize_bicubic(tensor, get_spatial_size(low_res_depth)).double() * (low_res_depth > 0)

    diagonal = F.interpolate(uncertainty, get_spatial_size(low_res_depth), mode="bilinear", antialias=True)
    residual = low_res_depth - downsample(depth)
    direction = residual / diagonal
    energy = (residual * direction).sum()
    for _ in range(SOLVER_ITERATIONS):
        change = uncertainty * resize_bicubic(direction.float(), get_spatial_size(depth))
        effect = downsample(change)
        if not (curvature := (direction * effect).sum()) > 0:  # The residual is zero.
            break
        depth, residual = depth + energy / curvature * change, residual - energy / curvature * effect
        previous_energy, energy = energy, (residual.square() / diagonal).sum()
        direction = residual / diagonal + energy / previous_energy * direction
    return depth

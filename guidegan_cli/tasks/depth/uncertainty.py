"""The expected error of upsampled depth."""

from torch import Tensor

from guidegan_cli.ops.image import box_filter
from guidegan_cli.ops.shapes import get_spatial_size
from guidegan_cli.tasks.depth.resampling import resize_bilinear

EDGE_WINDOW = 5
EDGE_WEIGHT, CURVATURE_WEIGHT = 1.0, 0.25


def estimate_upsampling_error(depth: Tensor, low_res_depth: Tensor, low_res_uncertainty: Tensor) -> Tensor:
    """Add to the samples' own uncertainty: an edge may be misplaced, and a curved region may hide details."""
    edges = box_filter(_compute_curvature(depth, EDGE_WINDOW), EDGE_WINDOW)
    coarse = low_res_uncertainty + CURVATURE_WEIGHT * _compute_curvature(low_res_depth, 3)
    return resize_bilinear(coarse, get_spatial_size(depth)).add_(edges, alpha=EDGE_WEIGHT)


def _compute_curvature(depth: Tensor, window_size: int) -> Tensor:
    return (depth - box_filter(depth, window_size)).abs_()

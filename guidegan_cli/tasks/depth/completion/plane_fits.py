"""Local least-squares plane fits to scattered disparity, in which a plane in space is linear.

The weights are separable, so every moment is two matrix products. Fits are evaluated at the centers of 2×2 cells.
"""

from math import log
from typing import NamedTuple

import torch
from torch import Tensor

CELL_SIZE = 2
BANDWIDTHS = (1, 2.5, 6, 16, 48)  # in pixels, over which a sample's weight falls by a factor of e
MIN_AXIS_WEIGHT = 1e-12  # Smaller weights would give denormal moments, which are slow.
FALLBACK_WEIGHT = 1e-10  # With less total weight than this, a fit is replaced by the next wider one.
SLOPE_RIDGE, WIDEST_SLOPE_RIDGE = 0.15, 1e-3  # toward the next wider fit's slope, and toward zero
MIN_RATIO, MAX_RATIO = 0.2, 4  # of an extrapolated plane to the local mean


class PlaneFit(NamedTuple):
    """Tensors of shape (N, C, H / 2, W / 2), in which C is 2 for (x, y) and otherwise 1."""

    value: Tensor
    slope: Tensor  # per pixel
    mean: Tensor
    roughness: Tensor  # the samples' RMS distance from the plane
    log_weight: Tensor
    centroid: Tensor  # the samples' mean offset, in bandwidths


def fit_planes(disparity: Tensor, mask: Tensor) -> list[PlaneFit]:
    """Return one fit for each of `BANDWIDTHS`, from (N, 1, H, W) tensors with even sides and a float mask."""
    # Relative to the minimum, a constant map has moments of exactly zero.
    minimum = disparity.where(mask > 0, torch.inf).amin((2, 3), keepdim=True)
    values = (disparity - minimum) * mask
    powers = mask, values, values.square()
    fits: list[PlaneFit] = []
    for bandwidth in reversed(BANDWIDTHS):
        fits.insert(0, _solve(_compute_moments(powers, bandwidth), bandwidth, minimum, fits[0] if fits else None))
    return fits


def compute_local_mean(values: Tensor, mask: Tensor, bandwidth: float) -> Tensor:
    """Return each cell's weighted mean of `values` where `mask` is one. It is zero far from any sample."""
    y_kernel, x_kernel = (_make_kernels(length, bandwidth, mask.device)[0] for length in mask.shape[2:])
    sums = y_kernel @ (torch.cat([mask, values * mask], 1) @ x_kernel.T)
    sums = sums / FALLBACK_WEIGHT
    return sums[:, 1:] / (sums[:, :1] + 1)


def _make_kernels(length: int, bandwidth: float, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return (length / 2, length) matrices: each pixel's weight in each cell, times its offset to powers 0 to 2."""
    centers = CELL_SIZE * torch.arange(length // CELL_SIZE, device=device) + (CELL_SIZE - 1) / 2
    offsets = (torch.arange(length, device=device) - centers[:, None]) / bandwidth
    weights = (0.5 - (offsets.square() + 0.25).sqrt()).clamp(min=-40).exp()
    weights = weights.where(weights > MIN_AXIS_WEIGHT, 0)
    return weights, weights * offsets, weights * offsets.square()


def _compute_moments(powers: tuple[Tensor, Tensor, Tensor], bandwidth: float) -> Tensor:
    """Return the weighted sums of 1, x, d, xx, xd, dd, y, xy, yd and yy, as channels."""
    mask, values, squares = powers
    y_kernels, x_kernels = (_make_kernels(length, bandwidth, mask.device) for length in mask.shape[2:])
    factors = (mask, 0), (mask, 1), (values, 0), (mask, 2), (values, 1), (squares, 0)
    rows = torch.cat([factor @ x_kernels[power].T for factor, power in factors], 1)
    return torch.cat([y_kernels[0] @ rows, y_kernels[1] @ rows[:, :3], y_kernels[2] @ rows[:, :1]], 1)


def _solve(moments: Tensor, bandwidth: float, minimum: Tensor, wider: PlaneFit | None) -> PlaneFit:
    weight = moments[:, :1]
    support = weight / FALLBACK_WEIGHT  # ONNX's optimizer would remove the addition of so small a constant.
    x, d, xx, xd, dd, y, xy, yd, yy = (moments[:, 1:] / weight.clamp(min=1e-30)).split(1, 1)
    xx, xy, yy, xd, yd, dd = xx - x * x, xy - x * y, yy - y * y, xd - x * d, yd - y * d, dd - d * d
    # The ridge grows with the distance to the samples, since an error in the slope is multiplied by it.
    ridge = (SLOPE_RIDGE if wider else WIDEST_SLOPE_RIDGE) * (1 + 0.2 * (x * x + y * y))
    prior = bandwidth * wider.slope if wider else moments.new_zeros(1, 2, 1, 1)
    a, c, u, v = xx + ridge, yy + ridge, xd + ridge * prior[:, :1], yd + ridge * prior[:, 1:]
    determinant = a * c - xy * xy
    x_slope, y_slope = (u * c - v * xy) / determinant, (v * a - u * xy) / determinant
    variance = dd + x_slope * (x_slope * xx + 2 * (y_slope * xy - xd)) + y_slope * (y_slope * yy - 2 * yd)
    mean = minimum + d
    value = (mean - x_slope * x - y_slope * y).maximum(MIN_RATIO * mean).minimum(MAX_RATIO * mean)
    estimates = [value, torch.cat([x_slope, y_slope], 1) / bandwidth, mean, variance.relu().sqrt()]
    if wider:
        confidence = support / (support + 1)
        estimates = [fallback.lerp(estimate, confidence) for estimate, fallback in zip(estimates, wider, strict=False)]
    value, slope, mean, roughness = estimates
    return PlaneFit(value, slope, mean, roughness, (support + 1).log() + log(FALLBACK_WEIGHT), torch.cat([x, y], 1))

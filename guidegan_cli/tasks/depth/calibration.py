"""A sensor's systematic error, as a polynomial in depth and position, which scale-invariant networks cannot learn."""

from collections.abc import Iterable

import torch
from torch import Tensor

from guidegan_cli.ops.shapes import get_spatial_size
from guidegan_cli.tasks.depth.config import SensorCalibration
from guidegan_cli.tasks.depth.resampling import sample_centers

MAX_SAMPLES_PER_FRAME = 4000
REWEIGHTING_STEPS = 10
RIDGE = 1e-4


def fit_calibration(pairs: Iterable[tuple[Tensor, Tensor]]) -> SensorCalibration | None:
    """Fit log(ground truth / sensor depth) by least absolute deviations, which ignores the errors at edges.

    Each pair is (1, 1, h, w) sensor depth and (1, 1, H, W) ground truth, with holes as zeros.
    """
    rows = []
    for sensor_depth, ground_truth in pairs:
        ground_truth = sample_centers(ground_truth, get_spatial_size(sensor_depth))
        columns = torch.broadcast_tensors(sensor_depth.log(), *_make_coordinates(sensor_depth), ground_truth.log())
        samples = torch.stack(columns, -1)[(sensor_depth > 0) & (ground_truth > 0)]
        rows.append(samples[:: 1 + len(samples) // MAX_SAMPLES_PER_FRAME].double())
    if not sum(map(len, rows)):
        return None
    log_depth, x, y, log_ground_truth = torch.cat(rows).T
    minimum, maximum = log_depth.quantile(log_depth.new_tensor([0.005, 0.995])).tolist()
    basis, target = torch.stack(_make_basis(log_depth, x, y, (minimum, maximum)), 1), log_ground_truth - log_depth
    weights = torch.ones_like(target)
    for _ in range(REWEIGHTING_STEPS):
        weighted = basis.T * weights / weights.sum()
        coefficients = torch.linalg.solve(weighted @ basis + RIDGE * torch.eye(basis.shape[1]), weighted @ target)
        weights = 1 / (basis @ coefficients - target).abs().clamp(min=1e-3)
    return SensorCalibration(log_depth_range=(minimum, maximum), coefficients=coefficients.tolist())


def apply_calibration(calibration: SensorCalibration, depth: Tensor) -> Tensor:
    """Correct (1, 1, h, w) depth. Holes stay zero."""
    basis = _make_basis(depth.clamp(min=1e-30).log(), *_make_coordinates(depth), calibration.log_depth_range)
    terms = (coefficient * term for coefficient, term in zip(calibration.coefficients, basis, strict=True))
    return depth * sum(terms, torch.zeros_like(depth)).exp()


def _make_coordinates(depth: Tensor) -> tuple[Tensor, Tensor]:
    y, x = ((2 * torch.arange(length, dtype=depth.dtype) + 1) / length - 1 for length in get_spatial_size(depth))
    return x, y[:, None]


def _make_basis(log_depth: Tensor, x: Tensor, y: Tensor, log_depth_range: tuple[float, float]) -> list[Tensor]:
    minimum, maximum = log_depth_range
    z = (2 * log_depth.clamp(minimum, maximum) - minimum - maximum) / (maximum - minimum + 1e-3)
    return [torch.ones_like(z), z, z * z, z**3, x, y, x * x, x * y, y * y]

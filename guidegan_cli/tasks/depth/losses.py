"""The losses of the three depth networks. Holes in the ground truth are left out of all of them."""

from torch import Tensor

from guidegan_cli.tasks.depth.completion.completer import DepthEstimate
from guidegan_cli.tasks.depth.config import DepthLossWeights
from guidegan_cli.training.module import Losses

# Errors are relative to the mean depth. The floors keep an exact fit from dominating the gradient.
HOLE_ERROR_FLOOR, MEASURED_FLOOR, DENOISING_FLOOR = 0.015, 0.004, 0.002
MEASURED_WEIGHT, UNCERTAINTY_WEIGHT = 0.3, 0.03
MIN_RELATIVE_UNCERTAINTY = 1e-3


def compute_upsampling_losses(error: Tensor, valid: Tensor, weights: DepthLossWeights) -> Losses:
    l1, rmse = _compute_l1_and_rmse(error, valid)
    return {"l1": (weights.l1, l1.mean()), "rmse": (weights.rmse, rmse.mean())}


def compute_denoising_losses(output: Tensor, depth: Tensor, ground_truth: Tensor, weights: DepthLossWeights) -> Losses:
    return {"denoising": (1, _compute_measured_loss(output, depth, ground_truth, weights, DENOISING_FLOOR).mean())}


def compute_completion_losses(
    estimate: DepthEstimate, depth: Tensor, ground_truth: Tensor, weights: DepthLossWeights
) -> Losses:
    """Score the holes and the measured pixels of `depth` apart, since their errors differ by an order of magnitude."""
    valid, error = ground_truth > 0, estimate.depth - ground_truth
    holes, measured = valid & (depth == 0), valid & (depth > 0)
    hole_l1, hole_rmse = _compute_l1_and_rmse(error, holes)
    # The square root is a compromise: the scores are absolute errors, but outliers must not dominate a batch.
    hole_scale = (HOLE_ERROR_FLOOR * (hole_rmse.detach() + HOLE_ERROR_FLOOR)).sqrt()
    measured_loss = _compute_measured_loss(estimate.depth, depth, ground_truth, weights, MEASURED_FLOOR)
    measured_loss = measured_loss * (measured.sum((1, 2, 3)) / valid.sum((1, 2, 3))).sqrt()
    scale = estimate.uncertainty + MIN_RELATIVE_UNCERTAINTY * ground_truth.where(valid, 1)
    # The negative log-likelihood of a Lomax distribution, whose median is `scale`: errors have a heavy tail.
    nll = (error.detach().abs() / scale + 1).log() * 2 + scale.log()
    return {
        "hole_l1": (2 * weights.l1, (hole_l1 / hole_scale).mean()),
        "hole_rmse": (weights.rmse, (hole_rmse / hole_scale).mean()),
        "measured": (MEASURED_WEIGHT, measured_loss.mean()),
        "uncertainty": (UNCERTAINTY_WEIGHT, nll.where(valid, 0).sum() / valid.sum()),
    }


def _compute_measured_loss(
    output: Tensor, depth: Tensor, ground_truth: Tensor, weights: DepthLossWeights, floor: float
) -> Tensor:
    """Return each example's error at the measured pixels, relative to the input's."""
    measured = (ground_truth > 0) & (depth > 0)
    l1, rmse = _compute_l1_and_rmse(output - ground_truth, measured)
    return (weights.l1 * l1 + weights.rmse * rmse) / (_compute_l1_and_rmse(depth - ground_truth, measured)[1] + floor)


def _compute_l1_and_rmse(error: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return each example's errors within `mask`, (N,). They are zero if it is empty."""
    error, count = error.where(mask, 0), mask.sum((1, 2, 3)).clamp(min=1)
    return error.abs().sum((1, 2, 3)) / count, (error.square().sum((1, 2, 3)) / count + 1e-10).sqrt()

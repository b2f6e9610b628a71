"""The Fréchet distance between Gaussians fitted to two sets of features, which on Inception's features is FID."""

import torch
from torch import Tensor


def compute_frechet_distance(first: Tensor, second: Tensor) -> float:
    """Take (N, D) and (M, D) features. Return NaN if any is not finite.

    With covariances AᵀA and BᵀB, the trace of their geometric mean is the nuclear norm of ABᵀ. QR factors keep that
    matrix no larger than min(N, D) × min(M, D), and no matrix square root is needed.
    """
    first, second = first.double(), second.double()
    if not (first.isfinite().all() and second.isfinite().all()):  # LAPACK must not be given NaN.
        return torch.nan
    a, b = (torch.linalg.qr(x - x.mean(0), mode="r").R / (len(x) - 1) ** 0.5 for x in (first, second))
    covariance_term = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return max(0, float((first.mean(0) - second.mean(0)).square().sum() + covariance_term))

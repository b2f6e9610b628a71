"""A loss that moves the Gaussian of a generator's patch features onto that of real images.

It is an optimal discriminator among quadratic ones, in closed form, so its gradient is useful from the first steps.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

RIDGE = 0.01  # relative to the variance of a standardized channel
MOMENT_UPDATE_WEIGHT = 0.04  # A batch has too few patches for a covariance, so about 25 steps are averaged.
DISTANCE_FLOOR = 0.02
NEWTON_SCHULZ_STEP_COUNT, MIN_SINGULAR_VALUE = 8, 0.005


class FrechetLoss(nn.Module):
    """The RMS distance by which optimal transport between the two Gaussians moves each image's patches.

    Features are first multiplied by Σ^(−1/4), for the real covariance Σ. That weighs rare features more than the plain
    Fréchet distance does, and reduces the transport map to one inverse square root of the generated covariance.
    """

    real_mean: Tensor
    root: Tensor  # Σ^(1/4)
    inverse_root: Tensor
    moments: Tensor  # of generated features: the running second moment, (C, C), above the running mean

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("real_mean", torch.zeros(channels))
        self.register_buffer("root", torch.eye(channels))
        self.register_buffer("inverse_root", torch.eye(channels))
        self.register_buffer("moments", torch.eye(channels + 1, channels))

    @torch.no_grad()
    def initialize_from_data(self, real_features: Tensor) -> None:
        """Fit (N, C, H, W) features. The generated moments start equal to the real ones, where the gradient is 0."""
        self.moments.copy_(_compute_moments(real_features.flatten(2).mT))
        self.real_mean.copy_(self.moments[-1])
        eigenvalues, eigenvectors = torch.linalg.eigh(self._get_covariance().cpu().double())
        self.root.copy_(eigenvectors * eigenvalues**0.25 @ eigenvectors.T)
        self.inverse_root.copy_(eigenvectors * eigenvalues**-0.25 @ eigenvectors.T)

    def forward(self, features: Tensor) -> Tensor:
        """Return the loss of generated (N, C, H, W) features, and then add them to the running moments."""
        with torch.autocast(features.device.type, enabled=False):
            patches = features.float().flatten(2).mT
            with torch.no_grad():
                transport = compute_inverse_square_root(self._get_covariance()) @ self.root
                targets = (patches - self.moments[-1]) @ transport
                self.moments.lerp_(_compute_moments(patches), MOMENT_UPDATE_WEIGHT)
            errors = (patches - self.real_mean) @ self.inverse_root - targets
            return (errors.square().mean((1, 2)) + DISTANCE_FLOOR**2).sqrt().mean()

    def _get_covariance(self) -> Tensor:
        second_moment, mean = self.moments[:-1], self.moments[-1]
        return second_moment - mean.outer(mean) + RIDGE * torch.eye(len(mean), device=mean.device)


def fit_frechet_losses(losses: list[FrechetLoss], real_levels: list[Tensor]) -> None:
    """Fit one loss to each level of a backbone's features."""
    for loss, level in zip(losses, real_levels, strict=True):
        loss.initialize_from_data(level)


def sum_frechet_losses(losses: list[FrechetLoss], levels: list[Tensor]) -> Tensor:
    return torch.stack([loss(level) for loss, level in zip(losses, levels, strict=True)]).sum()


def concatenate_levels(batch_features: Iterable[list[Tensor]]) -> list[Tensor]:
    """Join the features of several batches, level by level."""
    return [*map(torch.cat, zip(*batch_features, strict=True))]


def compute_inverse_square_root(matrix: Tensor) -> Tensor:
    """Invert a positive definite matrix's root by scaled Newton–Schulz steps (Chen and Chow, 2014).

    Unlike an eigendecomposition, matrix products never wait for the host, so a CUDA graph can capture them.
    """
    norm, identity = matrix.norm(), torch.eye(len(matrix), device=matrix.device)
    root, inverse_root, lower_bound = matrix / norm, identity, MIN_SINGULAR_VALUE
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        scale = (3 / (1 + lower_bound + lower_bound**2)) ** 0.5
        factor = torch.addmm(identity, inverse_root, root, beta=1.5 * scale, alpha=-0.5 * scale**3)
        root, inverse_root = root @ factor, factor @ inverse_root
        lower_bound = 1.5 * scale * lower_bound - 0.5 * (scale * lower_bound) ** 3
    return inverse_root / norm.sqrt()


def _compute_moments(patches: Tensor) -> Tensor:
    rows = patches.flatten(0, 1)
    return torch.cat([rows.T @ rows / len(rows), rows.mean(0, keepdim=True)])

"""Principal components, which give style dimensions a meaning before any training."""

import torch
from torch import Tensor, nn

STD_FLOOR = 0.03


def compute_whitening_matrix(rows: Tensor, component_count: int) -> Tensor:
    """Return (D, component_count): the leading axes of centered (N, D) rows, scaled to nearly unit variance.

    A weak component is not amplified: `STD_FLOOR` and a tenth of the first's standard deviation are added to its own.
    Components beyond the rank are zero.
    """
    _, singular_values, axes = torch.linalg.svd(rows.cpu(), full_matrices=False)
    std = singular_values / len(rows) ** 0.5
    matrix = (axes.T / (std + 0.1 * std[0] + STD_FLOOR))[:, :component_count]
    return nn.functional.pad(matrix, (0, component_count - matrix.shape[1]))


class FeaturePCA(nn.Module):
    """Maps deep features, (N, C, H, W), to the components in which a domain's images differ most, such as a breed."""

    mean: Tensor
    axes: Tensor

    def __init__(self, channels: int, component_count: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("axes", torch.zeros(channels, component_count))

    def initialize_from_data(self, features: Tensor) -> None:
        pooled = _pool_center(features)
        self.mean.copy_(pooled.mean(0))
        self.axes.copy_(compute_whitening_matrix(pooled - self.mean, self.axes.shape[1]))

    def forward(self, features: Tensor) -> Tensor:
        return ((_pool_center(features) - self.mean) @ self.axes).float()


def _pool_center(features: Tensor) -> Tensor:
    """Average under a Hann window, since the subject is usually in the middle."""
    y, x = (torch.hann_window(side + 2, False, device=features.device)[1:-1] for side in features.shape[2:])
    weights = y[:, None] * x
    return (features.float() * weights).sum((2, 3)) / weights.sum()

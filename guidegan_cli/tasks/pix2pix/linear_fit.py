"""The best linear filter from inputs to targets. It starts the generator, and tells an edit from a synthesis."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

KERNEL_SIZE = 5
SAMPLE_STRIDE = 3
RIDGE = 1e-5


class LinearFit(NamedTuple):
    weight: Tensor  # (target channels, input channels, KERNEL_SIZE, KERNEL_SIZE)
    bias: Tensor
    residual_std: float
    explained_variance: float  # as a fraction


def fit_linear_filter(inputs: Tensor, targets: Tensor) -> LinearFit:
    """Take (N, C, H, W) tensors of one size."""
    radius = KERNEL_SIZE // 2
    patches = F.unfold(inputs, KERNEL_SIZE, stride=SAMPLE_STRIDE).mT.flatten(0, 1).double()
    values = targets[..., radius:-radius:SAMPLE_STRIDE, radius:-radius:SAMPLE_STRIDE].permute(0, 2, 3, 1)
    values = values.flatten(0, 2).double()
    x, y = patches - patches.mean(0), values - values.mean(0)
    weight = torch.linalg.solve(x.T @ x / len(x) + RIDGE * torch.eye(x.shape[1]), x.T @ y / len(x))
    residual_variance = float((x @ weight - y).square().mean())
    return LinearFit(
        weight=weight.T.unflatten(1, (-1, KERNEL_SIZE, KERNEL_SIZE)).float(),
        bias=(values.mean(0) - patches.mean(0) @ weight).float(),
        residual_std=residual_variance**0.5,
        explained_variance=1 - residual_variance / (float(y.square().mean()) + 1e-12),
    )

"""Spatial propagation by learned affinities (Cheng et al., 2018), compensated by slope so that planes are unchanged."""

import torch
from torch import Tensor

from guidegan_cli.tasks.depth.completion.plane_fits import CELL_SIZE

NEIGHBOR_COUNT = 4


def compute_neighbor_differences(values: Tensor, slope: Tensor, dilation: int) -> Tensor:
    """Return how far the left, right, upper and lower cells are from each cell's own plane, (N, 4, h, w)."""
    differences = []
    for dim, axis_slope in zip((3, 2), slope.split(1, 1), strict=True):
        indices = torch.arange(values.shape[dim], device=values.device)
        for step in (-dilation, dilation):
            neighbors = (indices + step).clamp(0, values.shape[dim] - 1)
            offsets = CELL_SIZE * (neighbors - indices).to(values.dtype)
            differences.append(
                values.index_select(dim, neighbors) - axis_slope * (offsets if dim == 3 else offsets[:, None])
            )
    return torch.cat(differences, 1) - values


def propagate(values: Tensor, slope: Tensor, logits: Tensor, dilation: int) -> Tensor:
    """Mix each cell with its neighbors by the softmax of their `logits`, among which its own is zero."""
    weights = logits.clamp(max=15).exp()
    change = (weights * compute_neighbor_differences(values, slope, dilation)).sum(1, keepdim=True)
    return values + change / (1 + weights.sum(1, keepdim=True))

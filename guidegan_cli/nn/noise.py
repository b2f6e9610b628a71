"""A generator's noise input: sampled afresh in training, and otherwise a function of the style and the position."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.nn.distributed_rng import sample_sharded_normal

PERIOD = 251
LAYER_OFFSET = 47  # between the positions at which layers start reading the pattern

type Origin = tuple[int, int]  # the row and column at which a tile starts in its image


def compute_noise_pattern(styles: Tensor) -> Tensor:
    """Return (N, 1, PERIOD, PERIOD) unit Gaussian noise, which varies smoothly with the style."""
    weights = F.normalize(F.pad(styles, (0, 1), value=1))
    basis = torch.as_tensor(_generate_basis(weights.shape[1]), device=styles.device)
    return torch.einsum("nk,khw->nhw", weights, basis)[:, None]


class NoiseSource(NamedTuple):
    pattern: Tensor | None  # from `compute_noise_pattern`; None samples fresh noise
    origin: Origin

    def sample_like(self, features: Tensor, level: int, layer: int, channel_count: int = 1) -> Tensor:
        """Return noise of the batch and spatial size of `features`, which are at 1 / 2^(level + 1) resolution."""
        batch_size, _, height, width = features.shape
        if self.pattern is None:
            return sample_sharded_normal(batch_size, channel_count, height, width, device=features.device)
        shifted = [self.pattern.roll((-LAYER_OFFSET * index,) * 2, (2, 3)) for index in range(1, channel_count)]
        patterns = torch.cat([self.pattern, *shifted], 1) if shifted else self.pattern
        rows, columns = (
            (torch.arange(length, device=features.device) + start // 2 ** (level + 1) + LAYER_OFFSET * layer) % PERIOD
            for start, length in zip(self.origin, (height, width), strict=True)
        )
        return patterns.index_select(2, rows).index_select(3, columns).expand(batch_size, -1, -1, -1)


@cache
def _generate_basis(count: int) -> np.ndarray:
    # NumPy guarantees that RandomState's stream never changes, so saved models keep their results.
    return np.random.RandomState(0).standard_normal((count, PERIOD, PERIOD)).astype(np.float32)

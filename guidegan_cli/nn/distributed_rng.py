"""Training noise that does not depend on the number of processes that share a batch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

# A module global, not a ContextVar, which `torch.compile` cannot trace.
_shard = {"rank": 0, "world_size": 1}


@contextmanager
def shard_noise(rank: int, world_size: int) -> Iterator[None]:
    """Make `sample_sharded_normal` return the rows of process `rank`."""
    previous = dict(_shard)
    _shard.update(rank=rank, world_size=world_size)
    try:
        yield
    finally:
        _shard.update(previous)


def sample_sharded_normal(row_count: int, *shape: int, device: torch.device) -> Tensor:
    """Return this process's `row_count` rows of the noise that one process would sample for the whole batch."""
    rank, world_size = _shard["rank"], _shard["world_size"]
    return torch.randn(row_count * world_size, *shape, device=device)[rank::world_size]

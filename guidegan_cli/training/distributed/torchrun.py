"""The environment variables by which torchrun identifies a process."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class TorchrunRank:
    rank: int
    local_rank: int
    world_size: int

    @classmethod
    def from_environment(cls) -> "TorchrunRank | None":
        if "TORCHELASTIC_RUN_ID" not in os.environ:
            return None
        return cls(*(int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")))

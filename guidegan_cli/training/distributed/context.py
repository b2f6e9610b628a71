"""The collective operations between the processes that share each batch. Nothing is pickled."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from guidegan_cli.devices import is_out_of_memory
from guidegan_cli.errors import GuideganError, UsageError, summarize_error

if TYPE_CHECKING:
    from torch._C._distributed_c10d import Store

PEER_EXIT_PATTERN = re.compile(
    "closed by (remote )?peer|reset by peer|broken pipe|remote process exited", re.IGNORECASE
)


class ProcessGroupError(GuideganError):
    """The processes can no longer communicate."""

    def __init__(self, reason: str = "Another training process died.") -> None:
        super().__init__(f"{reason} `resume` continues from the last checkpoint.")


@dataclass(frozen=True)
class DistributedContext:
    """One process's rank. Rank 0 keeps the time and writes the run directory."""

    rank: int = 0
    world_size: int = 1

    def get_rows(self, batch_size: int) -> range:
        """Return the indices of this process's examples in each batch."""
        if batch_size % self.world_size:
            raise UsageError(f"The number of processes, {self.world_size}, must divide batch_size, {batch_size}.")
        return range(self.rank, batch_size, self.world_size)

    def all_reduce_mean(self, tensors: Sequence[Tensor]) -> None:
        """Replace each dense tensor with its mean over the processes, in one collective."""
        if self.world_size > 1 and tensors:
            # Views in memory order, which for a channels-last kernel differs from index order.
            views = [tensor.as_strided([tensor.numel()], [1]) for tensor in tensors]
            flat = torch.cat(views).div_(self.world_size)
            with _report_collective_errors():
                dist.all_reduce(flat)
            torch._foreach_copy_(views, flat.split([len(view) for view in views]))

    def sync_step_state(self, progress: float = 0, should_stop: bool = False) -> tuple[float, bool]:
        """Return rank 0's `progress`, and whether any process should stop. It runs on the CPU, so no GPU waits."""
        state = torch.tensor([progress, should_stop], dtype=torch.float64)
        if self.world_size > 1:
            with _report_collective_errors():
                dist.all_reduce(state)
        return state[0].item(), bool(state[1])

    def broadcast_bytes(self, content: bytes = b"") -> bytes:
        """Return rank 0's `content` in every process."""
        length = torch.tensor(len(content))
        with _report_collective_errors():
            dist.broadcast(length, 0)
            buffer = np.empty(int(length), np.uint8) if self.rank else np.frombuffer(content, np.uint8).copy()
            dist.broadcast(torch.from_numpy(buffer), 0)
        return buffer.tobytes()


@contextmanager
def join_process_group(context: DistributedContext, device: torch.device, store: Store | None = None) -> Iterator[None]:
    """Initialize the default process group for the block. Without a `store`, use torchrun's rendezvous."""
    is_cuda = device.type == "cuda"
    backend = "cpu:gloo,cuda:nccl" if is_cuda and dist.is_nccl_available() else "gloo"
    with ExitStack() as stack:
        if is_cuda:
            stack.enter_context(torch.cuda.device(device))
        with _report_collective_errors():
            dist.init_process_group(backend, store=store, rank=context.rank, world_size=context.world_size)
        stack.callback(dist.destroy_process_group)
        yield


@contextmanager
def _report_collective_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if is_out_of_memory(error):
            raise
        if PEER_EXIT_PATTERN.search(str(error)):  # Gloo has no exception type for it.
            raise ProcessGroupError from error
        raise ProcessGroupError(f"The training processes cannot communicate: {summarize_error(error)}.") from error

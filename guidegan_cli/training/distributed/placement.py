"""The devices of a run: one for each process that this invocation is responsible for."""

import re
from collections.abc import Sequence

import torch

from guidegan_cli.devices import select_device
from guidegan_cli.errors import UsageError
from guidegan_cli.training.distributed.torchrun import TorchrunRank


def select_training_devices(
    name: str | None, gpus: str | Sequence[int] | None, process_count: int | None, torchrun: TorchrunRank | None
) -> list[torch.device]:
    devices = _select_gpus(gpus) if gpus else [select_device(name)]
    if process_count and process_count > 1:
        if torchrun or devices[0].type != "cpu":
            remedy = "torchrun starts them itself" if torchrun else 'For GPUs use `gpus`, or add `device="cpu"`'
            raise UsageError(f"`processes` starts processes on this machine's CPU. {remedy}.")
        return devices * process_count
    if torchrun and devices[0].type == "cuda" and name in (None, "cuda"):
        if gpus and len(devices) <= torchrun.local_rank:
            raise UsageError(f"`gpus` {gpus} names fewer GPUs than torchrun starts processes on this machine.")
        return [devices[torchrun.local_rank] if gpus else select_device(f"cuda:{torchrun.local_rank}")]
    return devices


def _select_gpus(gpus: str | Sequence[int]) -> list[torch.device]:
    text = gpus if isinstance(gpus, str) else ",".join(map(str, gpus))
    indices = [int(index) for index in text.split(",")] if re.fullmatch(r"\d+(,\d+)*", text) else []
    if not indices or len(set(indices)) < len(indices):
        raise UsageError(f"`gpus` takes distinct GPU indices, as in 0 or 0,1, not '{text}'.")
    return [select_device(f"cuda:{index}") for index in indices]

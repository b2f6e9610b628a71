"""Saving and loading models: safetensors weights, with everything needed to rebuild the networks in a JSON header."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import get_ident
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from guidegan_cli.checkpoints.header import (
    FORMAT_VERSION,
    HEADER_KEY,
    FileKind,
    TrainingMetadata,
    read_header,
    read_task,
    report_damage,
)
from guidegan_cli.checkpoints.migrations import migrate_key
from guidegan_cli.files.atomic_write import replace_file
from guidegan_cli.nn.model import Model


def serialize_tensors(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return safetensors.torch.save({key: value.detach().cpu().contiguous() for key, value in tensors.items()}, metadata)


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    replace_file(path, serialize_tensors(tensors, {HEADER_KEY: json.dumps({"format": FORMAT_VERSION, **header})}))


def read_tensors(path: Path, kind: FileKind) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return a file's tensors, under the current format's keys, and its header."""
    header = read_header(path, kind)
    with report_damage(path, kind):
        tensors = safetensors.torch.load_file(path)
        return {migrate_key(key, header["format"]): tensor for key, tensor in tensors.items()}, header


def save_model(model: Model[Any], metadata: TrainingMetadata, path: Path) -> None:
    header = {"task": model.task, "spec": model.spec.model_dump(), "provenance": metadata.model_dump()}
    write_tensors(path, model.state_dict(), header)


def load_model(path: Path) -> Model[Any]:
    """Return the model in `path`, on the CPU and in evaluation mode. The caller's random state is unchanged."""
    model_class = read_task(path).model.load()
    tensors, header = read_tensors(path, "model")
    with report_damage(path, "model"):
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("some weights are not finite")
        # An ablation builds some layers that it then discards, so the limit is twice what the file stores.
        with torch.random.fork_rng(devices=[]), _limit_parameter_count(2 * sum(map(torch.numel, tensors.values()))):
            model = model_class(model_class.spec_class.model_validate(header["spec"]))
        model.load_state_dict(tensors)
    return model.eval().requires_grad_(False)


@contextmanager
def _limit_parameter_count(max_count: int) -> Iterator[None]:
    """Stop building a network once it is too large, so that a few bytes of header cannot allocate gigabytes."""
    thread_id, counts = get_ident(), dict[tuple[nn.Module, str], int]()

    def count_parameter(module: nn.Module, name: str, parameter: Tensor) -> None:
        if get_ident() == thread_id:  # The hook is process-wide.
            counts[module, name] = parameter.numel()
            if sum(counts.values()) > max_count:
                raise ValueError("it holds fewer weights than it declares")

    with register_module_parameter_registration_hook(count_parameter):
        yield

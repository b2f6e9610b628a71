"""The JSON header of a model file or a training state, which can be read without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from guidegan_cli.errors import GuideganError, UsageError, summarize_error
from guidegan_cli.registry import TaskSpec, get_task

FORMAT_VERSION = 3
HEADER_KEY = "guidegan"  # in the safetensors metadata

type FileKind = Literal["model", "training state"]


class TrainingMetadata(BaseModel):
    """How a model was trained. It contains no path, since model files are shared."""

    preset: str = ""
    steps: int = 0
    minutes: float = 0


@contextmanager
def report_damage(path: Path, kind: FileKind) -> Iterator[None]:
    """Report any failure to interpret the file's content in the block as damage to the file."""
    try:
        yield
    except (OSError, SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        reason = f"truncated, damaged or not a guidegan {kind} ({summarize_error(error)})"
        raise GuideganError(f"{path}: {reason}. Copy it again from its source.") from error


def read_header(path: Path, kind: FileKind = "model") -> dict[str, Any]:
    with report_damage(path, kind), safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if HEADER_KEY not in metadata:
            raise GuideganError(f"{path}: another program's weights, not a guidegan {kind}. `train` makes one.")
        header = json.loads(metadata[HEADER_KEY])
        if header["format"] > FORMAT_VERSION:
            raise GuideganError(f"{path}: has format {header['format']}, from a newer guidegan. Upgrade to open it.")
        return header


def read_task(path: Path) -> TaskSpec:
    """Return the task of a model file."""
    with report_damage(path, "model"):
        name = read_header(path)["task"]
        try:
            return get_task(name)
        except UsageError as error:
            raise GuideganError(f"{path}: is for the task '{name}', which this version lacks.") from error


def read_training_metadata(path: Path) -> TrainingMetadata:
    with report_damage(path, "model"):
        return TrainingMetadata.model_validate(read_header(path)["provenance"])

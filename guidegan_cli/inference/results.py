"""What translating files returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class FileResult:
    """The outcome for one input file.

    Attributes:
        outputs: The results' paths. It is empty if the input failed, except for a damaged video that was partly read.
        grid: The path of the image grid of several results.
        sidecars: The paths of further files, by key: `preview`, `uncertainty` or `ply`.
        error: Why the input failed, in whole or in part.
        skipped: Whether `skip_existing` found all of its outputs.
        details: What all inputs of the call share. For a MISO model, `seed` and `codes`: one for each output.
    """

    input: Path
    outputs: list[Path] = field(default_factory=list)
    grid: Path | None = None
    sidecars: dict[str, Path] = field(default_factory=dict)
    error: str | None = None
    skipped: bool = False
    details: dict[str, Any] = field(default_factory=dict, repr=False)

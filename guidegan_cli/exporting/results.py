"""What `guidegan_cli.export` returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ExportedFile:
    """One graph.

    Attributes:
        inputs: The names of its inputs, in order.
        output: The name of its output.
        difference: Its largest mean absolute difference from `translate`, over the verified sizes.
        to: The domain that it translates to, for a MISO model.
    """

    path: Path
    inputs: list[str]
    output: str
    difference: float
    to: str | None


@dataclass(frozen=True)
class ExportResult:
    format: str
    files: list[ExportedFile]

    @property
    def outputs(self) -> list[Path]:
        return [file.path for file in self.files]

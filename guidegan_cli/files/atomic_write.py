"""Writing files so that a reader sees either the complete file or none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.files.paths import iter_numbered_names

TEMPORARY_FILE_PATTERN = f".{'?' * 32}.part*"  # what SIGKILL or a power failure can leave behind


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GuideganError(f"{path}: cannot be written: {summarize_error(error)}") from error


@dataclass
class OutputFile:
    """The destination of one file.

    Attributes:
        path: Where the file goes. If another file has that name when the write ends, and `overwrite` is false,
            `path` changes to the next free numbered name.
        overwrite: Whether to replace an existing file. It is true only for a path that the user named.
    """

    path: Path
    overwrite: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def stage(self) -> Iterator[Path]:
        """Yield a temporary path with the same suffix, which is renamed to `path` only if the block succeeds."""
        temporary_path = self.path.with_name(f".{uuid4().hex}.part{self.path.suffix}")
        with report_write_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                yield temporary_path
                if not self.overwrite:
                    self._reserve_name()
                temporary_path.replace(self.path)
            finally:
                temporary_path.unlink(missing_ok=True)

    def write_bytes(self, content: bytes) -> None:
        """Write durably: even a power failure leaves either the old content or the new."""
        with self.stage() as temporary_path, temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def _reserve_name(self) -> None:
        # Exclusive creation is atomic on every file system, including those without hard links.
        for candidate in map(self.path.with_stem, iter_numbered_names(self.path.stem)):
            with suppress(FileExistsError):
                candidate.touch(exist_ok=False)
                self.path = candidate
                return


def replace_file(path: Path, content: bytes) -> None:
    """Create or replace `path` atomically and durably."""
    OutputFile(path, overwrite=True).write_bytes(content)

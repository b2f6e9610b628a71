"""Naming the files that `translate` writes."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from guidegan_cli.errors import UsageError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.files.paths import iter_numbered_names

FILE_SUFFIX_PATTERN = re.compile(r"\.[A-Za-z][A-Za-z0-9]{1,3}")
MAX_STEM_BYTES = 180  # leaves space for the name suffixes within the usual limit of 255
MAX_TARGET_LENGTH = 16


@dataclass(frozen=True)
class Destination:
    """The files for one input: one for each result, an image grid of several results, and sidecars by key."""

    results: list[OutputFile]
    grid: OutputFile | None = None
    sidecars: dict[str, OutputFile] = field(default_factory=dict)

    @property
    def paths(self) -> list[Path]:
        return [output.path for output in (*self.results, self.grid, *self.sidecars.values()) if output]


def is_file_output(output_path: Path, suffixes: Collection[str]) -> bool:
    """Return whether `out` names a file. A directory may have a dot in its name, as in `v1.2`."""
    if output_path.is_dir() or not FILE_SUFFIX_PATTERN.fullmatch(output_path.suffix):
        return False
    if output_path.suffix.lower() not in suffixes:
        raise UsageError(
            f"{output_path}: cannot write '{output_path.suffix}' files. Choose from: {', '.join(suffixes)}."
        )
    return True


def check_not_input(output_path: Path, sources: Iterable[object]) -> None:
    """Reject an output path that is the same file as one of the paths among `sources`."""
    paths = (Path(source) for source in sources if isinstance(source, str | os.PathLike))
    if output_path.exists() and any(path.exists() and output_path.samefile(path) for path in paths):
        raise UsageError(f"{output_path}: is an input, and would be overwritten. Choose another `out`.")


@dataclass(kw_only=True)
class OutputPathAllocator:
    """Gives each input names that no other input has.

    Attributes:
        output_path: The user's `out`.
        is_file: Whether that is a file.
        target: What the outputs are, which becomes part of their names.
        result_count: The number of results for each input.
        sidecar_suffixes: The name suffixes, by key, of the files that accompany a single result.
        avoid_existing: Whether to pass over names that exist. Otherwise the names depend on the inputs alone.
    """

    output_path: Path
    is_file: bool
    target: str
    result_count: int
    sidecar_suffixes: Mapping[str, str]
    avoid_existing: bool = True
    _reserved: set[str] = field(default_factory=set, init=False)

    def allocate(self, relative_path: Path, suffix: str, has_grid: bool = True) -> Destination:
        named_file = OutputFile(self.output_path, overwrite=True) if self.is_file else None
        base = self.output_path if named_file else self.output_path / relative_path
        # The target comes from a model file, and must not be able to change the directory.
        prefix = "" if named_file else "_" + re.sub(r"\W+", "-", self.target)[:MAX_TARGET_LENGTH]
        suffix = self.output_path.suffix if named_file else suffix
        if self.result_count == 1:
            endings = [prefix + ending for ending in self.sidecar_suffixes.values()]
            result, *sidecars = (
                [named_file, *self._reserve(base, endings)]
                if named_file
                else self._reserve(base, [prefix + suffix, *endings])
            )
            return Destination([result], sidecars=dict(zip(self.sidecar_suffixes, sidecars, strict=True)))
        digit_count = len(str(self.result_count))
        endings = [f"{prefix}_{index + 1:0{digit_count}}{suffix}" for index in range(self.result_count)]
        if named_file or not has_grid:
            return Destination(self._reserve(base, endings), named_file)
        *results, grid = self._reserve(base, [*endings, f"{prefix}_grid.jpg"])
        return Destination(results, grid)

    def _reserve(self, base: Path, endings: Sequence[str]) -> list[OutputFile]:
        stems = iter_numbered_names(os.fsencode(base.stem)[:MAX_STEM_BYTES].decode(errors="ignore"))
        while True:
            stem = next(stems)
            paths = [base.with_name(stem + ending) for ending in endings]
            # If two inputs' names collide, their first or last ones do. Some file systems ignore case.
            keys = {str(path).casefold() for path in paths[:1] + paths[-1:]}
            if self._reserved.isdisjoint(keys) and not (self.avoid_existing and any(map(os.path.lexists, paths))):
                self._reserved |= keys
                return [OutputFile(path) for path in paths]

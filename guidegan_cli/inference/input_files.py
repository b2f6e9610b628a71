"""Finding the files that `translate` reads, which never include its own earlier outputs."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from guidegan_cli.files.atomic_write import report_write_errors
from guidegan_cli.files.paths import list_files

MANIFEST_NAME = ".guidegan-outputs"  # In an input directory, it lists the outputs written inside that directory.


@dataclass(frozen=True)
class InputFile:
    """A file to translate. `root` is the directory that the user named, whose layout the outputs keep."""

    path: Path
    root: Path | None = None

    @property
    def relative_path(self) -> Path:
        return self.path.relative_to(self.root) if self.root else Path(self.path.name)


def find_input_files(
    path: Path, suffixes: Collection[str], output_path: Path, on_error: Callable[[Path, str], object]
) -> list[InputFile]:
    """Return a file, or the files under a directory except for earlier outputs and the output directory's content."""
    if not path.is_dir():
        return [InputFile(path)]
    files = list_files(path, suffixes, on_error)
    if output_path.is_dir() and path.resolve() in output_path.resolve().parents:
        nested_output_path = path / output_path.resolve().relative_to(path.resolve())
        files = [file for file in files if not file.is_relative_to(nested_output_path)]
    parents = {path / parent for file in files for parent in file.relative_to(path).parents}
    earlier_outputs = {output for parent in parents for output in _read_manifest(parent)}
    return [InputFile(file, path) for file in files if file not in earlier_outputs]


def record_outputs(input_file: InputFile, output_paths: Iterable[Path]) -> None:
    """Add the outputs that lie inside the input's root directory to that directory's manifest."""
    if input_file.root is None:
        return
    root, manifest_path = input_file.root.resolve(), input_file.root / MANIFEST_NAME
    names = [relpath(path, root) for path in map(Path.resolve, output_paths) if path.is_relative_to(root)]
    if names:
        with report_write_errors(manifest_path), manifest_path.open("a", encoding="ascii") as manifest:
            manifest.writelines(json.dumps(name) + "\n" for name in names)


def _read_manifest(directory: Path) -> list[Path]:
    manifest_path = directory / MANIFEST_NAME
    lines = manifest_path.read_bytes().splitlines(keepends=True) if manifest_path.is_file() else []
    return [directory / json.loads(line) for line in lines if line.endswith(b"\n")]

"""The format and the file names of an export."""

import os
from collections.abc import Sequence
from pathlib import Path

from guidegan_cli.errors import check_choice
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.files.paths import iter_numbered_names
from guidegan_cli.inference.output_paths import is_file_output

FORMAT_NAMES = ("onnx", "pt2")


def select_format(name: str | None, output_path: Path) -> str:
    """Return the requested format, or else that of the output's suffix, or else ONNX."""
    if name is not None:
        check_choice("format", name, FORMAT_NAMES)
    if is_file_output(output_path, [f".{candidate}" for candidate in ([name] if name else FORMAT_NAMES)]):
        return output_path.suffix.lower()[1:]
    return name or FORMAT_NAMES[0]


def allocate_outputs(
    model_name: str, output_path: Path, format_name: str, stem_suffixes: Sequence[str]
) -> list[OutputFile]:
    """A file that `output_path` names is replaced, with the others of its set. In a directory, nothing is."""
    if is_file_output(output_path, [f".{format_name}"]):
        return [OutputFile(output_path.with_stem(output_path.stem + end), overwrite=True) for end in stem_suffixes]
    candidates = (
        [output_path / f"{stem}{end}.{format_name}" for end in stem_suffixes]
        for stem in iter_numbered_names(model_name)
    )
    return list(map(OutputFile, next(paths for paths in candidates if not any(map(os.path.lexists, paths)))))

"""Directory listing and file naming."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from itertools import count
from pathlib import Path

from guidegan_cli.errors import GuideganError, summarize_error

MODEL_FILE_NAME = "model.safetensors"  # in a run directory or a Hugging Face repository
CONFIG_FILE_NAME = "config.toml"
METRICS_FILE_NAME = "metrics.jsonl"
SYSTEM_DIRECTORIES = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")

type StrPath = str | os.PathLike[str]


def get_natural_sort_key(path: Path) -> str:
    """Order paths by the values of their numbers, so that 9 precedes 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in SYSTEM_DIRECTORIES


def is_missing_or_empty(path: Path) -> bool:
    """Return whether a directory can be renamed to `path` without replacing a file or a symbolic link."""
    return not path.is_symlink() and (not path.exists() or (path.is_dir() and not any(path.iterdir())))


def list_files(
    directory: Path, suffixes: Collection[str], on_error: Callable[[Path, str], object] | None = None
) -> list[Path]:
    """Return the files under `directory` that have one of the lowercase `suffixes`, sorted.

    Symbolic links are followed. Hidden files and run directories are skipped. An unreadable directory raises
    `GuideganError`, or is passed to `on_error` with the message.
    """

    def report_error(error: OSError) -> None:
        message = f"{error.filename}: cannot be read: {summarize_error(error)}"
        if on_error is None:
            raise GuideganError(message) from error
        on_error(Path(error.filename), message)

    paths, visited = [], set[Path]()
    for parent, directory_names, file_names in os.walk(directory, onerror=report_error, followlinks=True):
        real_parent = Path(parent).resolve()
        if real_parent in visited or (visited and _is_run_listing(file_names)):
            directory_names.clear()
            continue
        visited.add(real_parent)
        directory_names[:] = sorted(name for name in directory_names if not is_hidden(name))
        paths += [Path(parent, name) for name in file_names if not is_hidden(name)]
    return sorted(path for path in paths if path.suffix.lower() in suffixes)


def list_subdirectories(directory: Path) -> dict[str, Path]:
    """Return the visible subdirectories by lowercase name, except those that contain only training runs."""
    paths = (path for path in sorted(directory.iterdir()) if path.is_dir() and not is_hidden(path.name))
    return {path.name.lower(): path for path in paths if not _contains_only_runs(path)}


def _is_run_listing(names: Collection[str]) -> bool:
    return CONFIG_FILE_NAME in names and METRICS_FILE_NAME in names


def _contains_only_runs(directory: Path) -> bool:
    children = [path for path in directory.iterdir() if not is_hidden(path.name)]
    if _is_run_listing({path.name for path in children}):
        return True
    return bool(children) and all(
        path.is_dir() and not path.is_symlink() and _contains_only_runs(path) for path in children
    )


def iter_numbered_names(name: str) -> Iterator[str]:
    """Yield `name`, `name-2`, `name-3` and so on."""
    yield name
    yield from (f"{name}-{index}" for index in count(2))


def find_unused_path(path: Path, suffix: str = "") -> Path:
    """Return the first of `path`, `path-2`, ... that does not exist once `suffix` is appended."""
    candidates = (path.with_name(name + suffix) for name in iter_numbered_names(path.name))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))

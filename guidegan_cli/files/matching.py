"""Pairing files across two directories by name."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.paths import list_files


class FileMatcher:
    """Indexes a directory's files by subdirectory and stem, ignoring `stem_suffix` at the end of a stem."""

    def __init__(
        self, directory: Path, suffixes: Collection[str], stem_suffix: str = "", description: str = "guide"
    ) -> None:
        self.directory, self.files, self.description = directory, list_files(directory, suffixes), description
        self._files_by_stem: defaultdict[Path, list[Path]] = defaultdict(list)
        for path in self.files:
            self._files_by_stem[path.relative_to(directory).parent / path.stem.removesuffix(stem_suffix)].append(path)

    def has_match(self, relative_path: Path) -> bool:
        return relative_path.with_suffix("") in self._files_by_stem

    def find_candidates(self, path: Path, relative_path: Path) -> list[Path]:
        """Return the files, other than `path` itself, that have the subdirectory and stem of `relative_path`."""
        same_stem = self._files_by_stem.get(relative_path.with_suffix(""), ())
        return [other for other in same_stem if other.resolve() != path.resolve()]

    def find_match(self, path: Path, relative_path: Path) -> Path:
        """Return the only candidate."""
        if not (matches := self.find_candidates(path, relative_path)):
            expected = self.directory / relative_path.with_suffix("")
            raise GuideganError(f"{path}: has no {self.description}. Expected a file named {expected}.*")
        if len(matches) > 1:
            raise GuideganError(f"{path}: could belong with {' or '.join(map(str, matches))}. Keep one of them.")
        return matches[0]

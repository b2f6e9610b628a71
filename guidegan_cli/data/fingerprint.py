"""Recognizing a dataset by the content of its files, whatever their names and location."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel

from guidegan_cli.data.subsets import get_evenly_spaced_indices

SAMPLE_COUNT = 16  # for each group
HASHED_BYTES = 1 << 20


class DatasetFingerprint(BaseModel):
    """For each group of a dataset's files, such as a domain: the sizes of a sample of them, by their digests."""

    groups: list[dict[str, int]]

    @classmethod
    def from_files(cls, file_groups: Iterable[Sequence[Path]]) -> "DatasetFingerprint":
        groups = []
        for paths in file_groups:
            sizes = {}
            for index in get_evenly_spaced_indices(len(paths), SAMPLE_COUNT):
                with suppress(OSError):  # Training reports unreadable files.
                    sizes[_compute_digest(paths[index])] = paths[index].stat().st_size
            groups.append(sizes)
        return cls(groups=groups)

    def matches(self, file_groups: Sequence[Sequence[Path]]) -> bool:
        """Return whether each group still contains most of its sample, which allows files to be added or removed."""
        return len(file_groups) == len(self.groups) and all(map(_contains_majority, file_groups, self.groups))


def _contains_majority(paths: Sequence[Path], sizes_by_digest: dict[str, int]) -> bool:
    sizes, missing_digests = set(sizes_by_digest.values()), set(sizes_by_digest)
    for path in paths:
        with suppress(OSError):
            if path.stat().st_size in sizes:  # Comparing sizes first avoids reading nearly every file.
                missing_digests.discard(_compute_digest(path))
        if 2 * len(missing_digests) < len(sizes_by_digest):
            return True
    return not sizes_by_digest


def _compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return sha256(file.read(HASHED_BYTES)).hexdigest()[:32]

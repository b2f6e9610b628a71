"""Finding aligned pairs: side by side in one file, or in two directories under matching names."""

import logging
from dataclasses import dataclass
from os.path import commonpath
from pathlib import Path

import numpy as np

from guidegan_cli.data.domains import Domain, check_side_by_side, find_directory_domains
from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.files.paths import list_files, list_subdirectories
from guidegan_cli.media.images import IMAGE_SUFFIXES
from guidegan_cli.media.rasters import read_raster
from guidegan_cli.tasks.pix2pix.pixel_formats import flatten_raster

logger = logging.getLogger(__name__)

type ImagePair = tuple[np.ndarray, np.ndarray]  # each (H, W, 1 or 3), in its file's type


@dataclass(frozen=True)
class PairRecord:
    """The files of sides A and B, which are the same file if the sides are its halves."""

    name: str
    paths: tuple[Path, Path]

    def read(self, to: int) -> ImagePair:
        """Return the input and the target, which is the side at index `to`."""
        first = flatten_raster(read_raster(self.paths[0]))
        if self.paths[0] == self.paths[1]:
            width = max(1, first.shape[1] // 2)
            first, second = first[:, :width], first[:, -width:]
        else:
            second = flatten_raster(read_raster(self.paths[1]))
        if first.shape[:2] != second.shape[:2]:
            sizes = ["{1}×{0}".format(*side.shape) for side in (first, second)]
            raise GuideganError(f"{self.paths[0]}: is {sizes[0]}, but {self.paths[1]} is {sizes[1]}. Resize one.")
        return (first, second) if to else (second, first)


def find_pairs(root: Path, names: tuple[str, str], split: Split) -> tuple[list[PairRecord], tuple[str, str]]:
    """Return a split's pairs, without reading them, and the names of the two sides."""
    if root.is_dir() and not list_subdirectories(root) and (files := list_files(root, IMAGE_SUFFIXES)):
        check_side_by_side(files)
        first, second = Domain(names[0], files), Domain(names[1], files)
    else:
        first, second = find_directory_domains(root, names, split)
    first_paths, second_paths = _index_by_name(first, "_A"), _index_by_name(second, "_B")
    if first.files == second.files:
        second_paths = first_paths
    records = [
        PairRecord(name, (path, second_paths[name])) for name, path in first_paths.items() if name in second_paths
    ]
    unmatched = sorted((first_paths | second_paths)[name] for name in first_paths.keys() ^ second_paths.keys())
    if len(records) < min(len(first_paths), len(second_paths)) / 2:
        raise MissingDataError(
            f"{root}: only {len(records)} of its file names occur on both sides, and {unmatched[0]} does not. "
            "For images that are not pairs, use `guidegan train miso`."
        )
    if unmatched:
        logger.warning(
            "Skipping %d files that have no match on the other side, such as %s.", len(unmatched), unmatched[0]
        )
    return records, (first.name, second.name)


def _index_by_name(domain: Domain, stem_suffix: str) -> dict[str, Path]:
    """Return the files by their path in the domain's directory, without the suffix and a final `stem_suffix`."""
    directory, paths = commonpath(path.parent for path in domain.files), dict[str, Path]()
    has_stem_suffix = all(path.stem.endswith(stem_suffix) for path in domain.files)
    for path in domain.files:
        name = path.relative_to(directory).with_suffix("").as_posix().removesuffix(stem_suffix * has_stem_suffix)
        if name in paths:
            raise GuideganError(f"{path}: has the same name as {paths[name]}, so its pair is ambiguous. Keep one.")
        paths[name] = path
    return paths

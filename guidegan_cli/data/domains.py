"""Finding two domains of images in the directory layouts that are in common use."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path

from PIL import Image

from guidegan_cli.data.splits import (
    MIN_SIDE_BY_SIDE_ASPECT,
    SPLIT_NAMES,
    Split,
    find_split_directory,
    has_splits,
    list_split_files,
)
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.files.paths import list_subdirectories
from guidegan_cli.media.images import IMAGE_SUFFIXES, Half, composite_on_white, crop_half, read_image
from guidegan_cli.media.rasters import read_raster, render_raster

SPLIT_DIRECTORY_NAMES = {name + suffix for names in SPLIT_NAMES.values() for name in names for suffix in ("", "a", "b")}
# Words in a directory's name that show which way its owner means to translate.
SOURCE_WORDS = {"before", "input", "inputs", "source", "src", "from", "original", "raw", "sketch", "sketches", "edges"}
TARGET_WORDS = {"after", "output", "outputs", "target", "targets", "tgt", "dst", "to", "result", "results", "edited"}
INSPECTED_FILE_COUNT = 8
MAX_LISTED_DIRECTORY_COUNT = 6


@dataclass(frozen=True)
class Domain:
    """One domain's images. If `half` is set, each file holds two images side by side."""

    name: str
    files: list[Path]
    half: Half | None = None

    def read_image(self, path: Path, min_size: int) -> Image.Image:
        image = composite_on_white(read_image(path, min_size))
        return crop_half(image, self.half) if self.half else image


def find_directory_domains(root: Path, names: tuple[str, str], split: Split) -> tuple[Domain, Domain]:
    """Return a split's domains A and B. They take `names`, unless the layout has names of its own."""
    if not root.is_dir():
        raise MissingDataError(f"{root}: no such directory.")
    subdirectories = {_normalize_split_name(name): path for name, path in list_subdirectories(root).items()}
    first, second = (find_split_directory(subdirectories, split, suffix) for suffix in "ab")
    if first and second:
        return Domain(names[0], _list_images(first, split)), Domain(names[1], _list_images(second, split))
    split_directory = find_split_directory(subdirectories, split)
    if split == "test" and not split_directory and (has_splits(subdirectories) or has_splits(subdirectories, "a")):
        raise MissingDataError(f"{root}: has no test split. Expected testA/ and testB/, test/ or val/.")
    candidates = list_subdirectories(split_directory) if split_directory else subdirectories
    has_named_domains = SPLIT_DIRECTORY_NAMES.isdisjoint(candidates)
    if has_named_domains and (pair := _select_pair(list(candidates.values()), names)):
        first, second = pair
        return Domain(first.name, _list_images(first, split)), Domain(second.name, _list_images(second, split))
    if split_directory and not candidates:
        files = _list_images(split_directory, split)
        check_side_by_side(files)
        return Domain(names[0], files, "left"), Domain(names[1], files, "right")
    listed_paths = list(candidates.values())[:MAX_LISTED_DIRECTORY_COUNT]
    listing = ", ".join(f"{path.relative_to(root)}/" for path in listed_paths) or "no directories"
    if has_named_domains and len(candidates) > 2:
        example = json.dumps([path.name for path in listed_paths[:2]], ensure_ascii=False)
        raise MissingDataError(
            f"{root}: found {len(candidates)} directories ({listing}), and the domains '{names[0]}' and '{names[1]}' "
            f"do not name two of them. To train on two, name them, as in `set` 'data.domains={example}'."
        )
    raise MissingDataError(f"{root}: found {listing}.")


def _normalize_split_name(name: str) -> str:
    """Return `traina` for `train_a` or `train-a`, and likewise for each split and domain. Other names are unchanged."""
    joined_name = re.sub(r"[_-](?=[ab]$)", "", name)
    return joined_name if joined_name in SPLIT_DIRECTORY_NAMES else name


def _select_pair(directories: Sequence[Path], names: tuple[str, str]) -> tuple[Path, Path] | None:
    """Return the directories of domains A and B: by `names`, else by the words in their own, else alphabetically."""
    if len(directories) != 2:
        directories = list({path for name in names if (path := _find_named_directory(directories, name))})
    if len(directories) != 2:
        return None

    def score_order(pair: tuple[Path, ...]) -> tuple[int, int]:
        source_words, target_words = (set(re.findall(r"[a-z]+", path.name.lower())) for path in pair)
        direction_score = bool(source_words & SOURCE_WORDS) + bool(target_words & TARGET_WORDS)
        return sum(map(_match_name, pair, names)), direction_score

    first, second = max(permutations(sorted(directories, key=lambda path: path.name.lower())), key=score_order)
    return first, second


def _find_named_directory(directories: Sequence[Path], name: str) -> Path | None:
    matches = [path for path in directories if _match_name(path, name)]
    return max(matches, key=lambda path: _match_name(path, name), default=None)


def _match_name(directory: Path, name: str) -> int:
    """Return 2 if the directory has this name, 1 if it has its singular or plural, and otherwise 0."""
    actual, expected = directory.name.lower(), name.lower()
    return (actual == expected) + (actual.removesuffix("s") == expected.removesuffix("s"))


def _list_images(directory: Path, split: Split) -> list[Path]:
    if files := list_split_files(directory, IMAGE_SUFFIXES, split):
        return files
    raise MissingDataError(f"{directory}: holds no images. Each domain needs some, ideally a few hundred or more.")


def check_side_by_side(files: list[Path]) -> None:
    for path in files[:: max(1, len(files) // INSPECTED_FILE_COUNT)]:
        try:
            width, height = render_raster(read_raster(path)).size
        except GuideganError:
            continue  # Training reports it.
        if width < MIN_SIDE_BY_SIDE_ASPECT * height:
            raise MissingDataError(f"{path}: at {width}×{height} it is not two images side by side.")

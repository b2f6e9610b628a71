"""A dataset's train and test directories, and the validation examples held out from training."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from guidegan_cli.errors import MissingDataError
from guidegan_cli.files.paths import list_files, list_subdirectories

type Split = Literal["train", "test"]

SPLIT_NAMES = {"train": ("train", "training"), "test": ("test", "val", "valid", "validation")}
MIN_SIDE_BY_SIDE_ASPECT = 1.51  # wider than the 4:3 and 3:2 of single photos
HOLDOUT_BLOCK_COUNT = 8
MAX_HOLDOUT_COUNT = 400


def find_split_directory(subdirectories: Mapping[str, Path], split: Split, suffix: str = "") -> Path | None:
    """Return the split's directory among `list_subdirectories`, such as `test` or, with a suffix, `testa`."""
    names = (name + suffix for name in SPLIT_NAMES[split])
    return next((subdirectories[name] for name in names if name in subdirectories), None)


def has_splits(subdirectories: Mapping[str, Path], suffix: str = "") -> bool:
    return any(find_split_directory(subdirectories, split, suffix) for split in ("train", "test"))


def split_holdout[Record](records: Sequence[Record], fraction: float) -> tuple[list[Record], list[Record]]:
    """Return the training and the validation records, which are the same in every run so that scores are comparable.

    Neighboring records often show one scene or person, so the validation records are a few contiguous blocks.
    """
    rng, holdout_count = np.random.RandomState(0), min(int(len(records) * fraction), MAX_HOLDOUT_COUNT)
    block_count, held_out = min(holdout_count, HOLDOUT_BLOCK_COUNT), set[int]()
    cumulative_counts = [holdout_count * block // block_count for block in range(block_count + 1) if block_count]
    for count_before, count_after in pairwise(cumulative_counts):
        region_start, region_stop = (len(records) * count // holdout_count for count in (count_before, count_after))
        block_length = count_after - count_before
        start = rng.randint(region_start, region_stop - block_length + 1)
        held_out.update(range(start, start + block_length))
    training = [record for index, record in enumerate(records) if index not in held_out]
    return training, [records[index] for index in sorted(held_out)]


def list_split_files(directory: Path, suffixes: Collection[str], split: Split) -> list[Path]:
    """List a directory's files for `split`. It may have its own `train/` and `test/`, as pix2pix's `A/` and `B/` do."""
    subdirectories = list_subdirectories(directory)
    if split_directory := find_split_directory(subdirectories, split):
        return list_files(split_directory, suffixes)
    if split == "test" and has_splits(subdirectories):
        raise MissingDataError(f"{directory}: has no test split.")
    test_directories = {subdirectories[name] for name in SPLIT_NAMES["test"] if name in subdirectories}
    return [path for path in list_files(directory, suffixes) if test_directories.isdisjoint(path.parents)]

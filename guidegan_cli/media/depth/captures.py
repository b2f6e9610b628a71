"""The files of an RGB-D capture as its recorder named them: which hold what, and which belong to one frame."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Literal

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.matching import FileMatcher

type Role = Literal["confidence", "depth", "photo"]
type FrameKey = tuple[tuple[int | str, ...], ...]

# In order of precedence within one name: KITTI's depth files also contain "image".
ROLE_WORDS: dict[Role, set[str]] = {
    "confidence": {"confidence", "conf"},
    "depth": {"depth", "depths", "disparity", "velodyne"},
    "photo": {"rgb", "color", "colour", "image", "images", "photo", "photos", "wide"},
}
IGNORED_WORDS = {"sync", "raw", "groundtruth", "lowres"}.union(*ROLE_WORDS.values())
TIMESTAMP_PATTERN = re.compile(r"\d{9,}\.\d+")  # Unix time, as TUM RGB-D names its frames
MAX_TIME_DIFFERENCE = Decimal("0.04")  # seconds; a little over one frame at 30 Hz


def get_role(relative_path: Path) -> Role | None:
    """Return what the file's name says that it holds or, failing that, what its nearest directory's name says."""
    for name in reversed(relative_path.with_suffix("").parts):
        words = set(_split_words(name))
        if role := next((role for role, role_words in ROLE_WORDS.items() if words & role_words), None):
            return role
    return None


def get_frame_key(relative_path: Path) -> FrameKey:
    """Return the path without its role, as `sync_depth_07.png` and `rgb_7.jpg` both give `((7,),)`."""
    names = (_split_words(name) for name in relative_path.with_suffix("").parts)
    return tuple(words for name in names if (words := tuple(word for word in name if word not in IGNORED_WORDS)))


class CaptureMatcher(FileMatcher):
    """Matches a depth map by its stem, or else by its frame key, or else by the nearest timestamp."""

    def __init__(self, directory: Path, suffixes: Collection[str], role: Role) -> None:
        super().__init__(directory, suffixes, description="guide" if role == "photo" else f"{role} map")
        self._files_by_key: defaultdict[FrameKey, list[Path]] = defaultdict(list)
        self._timelines: defaultdict[FrameKey, list[tuple[Decimal, Path]]] = defaultdict(list)
        self._roles = {path: get_role(path.relative_to(directory)) for path in self.files}
        self.has_role = role in self._roles.values()
        self._excluded = {path for path in self.files if self.has_role and self._roles[path] not in (role, None)}
        for path in self.files:
            if path not in self._excluded:
                key = get_frame_key(path.relative_to(directory))
                self._files_by_key[key].append(path)
                if TIMESTAMP_PATTERN.fullmatch(path.stem):
                    self._timelines[key[:-1]].append((Decimal(path.stem), path))
        for timeline in self._timelines.values():
            timeline.sort()

    def find_candidates(self, path: Path, relative_path: Path) -> list[Path]:
        same_stem, key = super().find_candidates(path, relative_path), get_frame_key(relative_path)
        same_frame = self._files_by_key.get(key) or self._find_nearest_in_time(key[:-1], path.stem)
        return (
            [other for other in same_stem if other not in self._excluded]
            # In a directory of depth maps alone, nothing is excluded.
            or [other for other in same_frame if other.resolve() != path.resolve() and self._roles[other] != "depth"]
            # A photo may be named after its depth map, but a file of the same type is a copy of that map.
            or [other for other in same_stem if other.suffix != path.suffix]
        )

    def _find_nearest_in_time(self, directory_key: FrameKey, stem: str) -> list[Path]:
        if not TIMESTAMP_PATTERN.fullmatch(stem):
            return []
        time, timeline = Decimal(stem), self._timelines.get(directory_key, [])
        index = bisect(timeline, time, key=lambda entry: entry[0])
        neighbors = [(abs(other_time - time), other) for other_time, other in timeline[max(0, index - 2) : index + 2]]
        nearest = min([MAX_TIME_DIFFERENCE, *(difference for difference, _ in neighbors)])
        return [other for difference, other in neighbors if difference == nearest]


def get_frame_index(path: Path) -> int:
    """Return the zero-based index of the video frame to which a depth map belongs: the last number in its stem."""
    if TIMESTAMP_PATTERN.fullmatch(path.stem) or not (numbers := re.findall(r"\d+", path.stem)):
        raise GuideganError(f"{path}: has no frame number in its name, which a video as the guide requires.")
    return int(numbers[-1])


def _split_words(name: str) -> list[int | str]:
    return [int(word) if word.isdecimal() else word for word in re.findall(r"\d+|[^\W\d_]+", name.lower())]

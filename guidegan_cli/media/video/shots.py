"""Splitting a video at its cuts."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np
from av import VideoFrame

THUMBNAIL_SIZE = 32
NOISE_LEVELS = 8  # of 255: smaller differences are codec noise
MIN_CHANGED_FRACTION = 0.75
MIN_STATISTICS_SHIFT = 12  # levels, of the mean and the standard deviation together


def iter_shots(frames: Iterable[VideoFrame]) -> Iterator[Iterator[VideoFrame]]:
    """Yield an iterator over each shot's frames. As with `itertools.groupby`, each is valid until the next."""
    for _, group in groupby(_number_shots(frames), key=itemgetter(0)):
        yield map(itemgetter(1), group)


def _number_shots(frames: Iterable[VideoFrame]) -> Iterator[tuple[int, VideoFrame]]:
    shot_index, previous = 0, None
    for frame in frames:
        resized = frame.reformat(THUMBNAIL_SIZE, THUMBNAIL_SIZE, "rgb24", interpolation="AREA")
        thumbnail = resized.to_ndarray().reshape(-1, 3).astype(np.float32)
        shot_index += previous is not None and _is_cut(previous, thumbnail)
        yield shot_index, frame
        previous = thumbnail


def _is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    """Both tests must hold: a pan changes every pixel but not the statistics, and a passing object does the reverse."""
    is_lit = np.maximum(before, after).max(1) > NOISE_LEVELS  # excludes letterbox bars
    is_changed = np.abs(after - before).max(1) > NOISE_LEVELS
    shift = np.abs(after.mean(0) - before.mean(0)) + np.abs(after.std(0) - before.std(0))
    return bool(is_changed.sum() > MIN_CHANGED_FRACTION * is_lit.sum() and shift.max() > MIN_STATISTICS_SHIFT)

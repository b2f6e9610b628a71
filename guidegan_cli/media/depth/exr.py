"""Depth in OpenEXR files, which renderers write with many parts and channels."""

from contextlib import redirect_stdout
from fnmatch import fnmatch
from io import StringIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import OpenEXR

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.limits import check_image_size

# Lowercase `part/channel` names, best first. Blender's mist pass is also a `Z` channel, so depth layers come first.
CHANNEL_PATTERNS = ("*depth[./][zvy]", "*depth", "*/z", "*/y", "*/v")


def read_exr(file: BinaryIO) -> np.ndarray:
    """Return the depth channel over the display window. Pixels outside the data window are masked."""
    for part in OpenEXR.File(file, header_only=True).parts:
        for window_name in ("dataWindow", "displayWindow"):
            first, last = _get_window(part, window_name)
            check_image_size(*(last - first + 1).tolist())
    file.seek(0)
    with redirect_stdout(StringIO()):  # OpenEXR prints the parts that it cannot read, and omits them.
        parts = OpenEXR.File(file, separate_channels=True).parts
    if not parts:
        raise ValueError("truncated or damaged")
    return _place_in_display_window(*_select_channel(parts))


def write_exr(path: Path, values: np.ndarray) -> None:
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}
    OpenEXR.File(header, {"Y": values}).write(str(path))


def _get_window(part: Any, name: str) -> np.ndarray:
    """Return [[x_min, y_min], [x_max, y_max]], inclusive."""
    return np.array(part.header[name], np.int64)


def _select_channel(parts: list[Any]) -> tuple[Any, np.ndarray]:
    channels = {f"{part.name()}/{name}": (part, each.pixels) for part in parts for name, each in part.channels.items()}
    matches = [name for pattern in CHANNEL_PATTERNS for name in channels if fnmatch(name.lower(), pattern)]
    if matches or len(channels) == 1:
        return channels[(matches or list(channels))[0]]
    for part in sorted(parts, key=lambda part: "depth" not in part.name().lower()):
        if {"R", "G", "B"} <= part.channels.keys():
            return part, np.stack([part.channels[name].pixels for name in "RGB"], -1)
    names = ", ".join(name.removeprefix("/") for name in channels)
    raise GuideganError(f"has the channels {names}, and none is named Z, Y or depth.")


def _place_in_display_window(part: Any, values: np.ndarray) -> np.ndarray:
    data, display = _get_window(part, "dataWindow"), _get_window(part, "displayWindow")
    if np.array_equal(data, display):
        return values
    width, height = display[1] - display[0] + 1
    frame = np.ma.masked_all((height, width, *values.shape[2:]), values.dtype)
    start = np.maximum(data[0], display[0])
    stop = np.maximum(start, np.minimum(data[1], display[1]) + 1)

    def get_overlap(origin: np.ndarray) -> tuple[slice, ...]:
        return tuple(map(slice, (start - origin)[::-1], (stop - origin)[::-1]))

    frame[get_overlap(display[0])] = values[get_overlap(data[0])]
    return frame

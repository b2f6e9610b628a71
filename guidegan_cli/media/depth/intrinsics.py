"""A pinhole camera's intrinsics, from numbers or from a calibration file."""

import json
import re
from math import isclose, isfinite
from pathlib import Path
from typing import NamedTuple

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.files.text import read_text

MAX_FILE_BYTES = 1 << 20
MAX_PRINCIPAL_POINT_OFFSET = 0.15  # from the center, as a fraction of the image's side


class CameraIntrinsics(NamedTuple):
    """In pixels. The principal point defaults to the center, and the size to that of the image in use."""

    fx: float
    fy: float
    cx: float | None = None
    cy: float | None = None
    size: tuple[int, int] | None = None  # width, height
    path: Path | None = None

    def get_parameters(self, width: int, height: int) -> tuple[float, float, float, float]:
        """Return fx, fy, cx and cy for an image of this size."""
        if self.cx is None or self.cy is None:
            return self.fx, self.fy, (width - 1) / 2, (height - 1) / 2
        x_scale, y_scale = (width / self.size[0], height / self.size[1]) if self.size else (1, 1)
        cx, cy = (self.cx + 0.5) * x_scale - 0.5, (self.cy + 0.5) * y_scale - 0.5
        # Captures also hold the depth camera's matrix, which would give a plausible but distorted cloud.
        if self.path and max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > MAX_PRINCIPAL_POINT_OFFSET:
            raise GuideganError(
                f"{self.path}: its principal point ({cx:g}, {cy:g}) is far from the center of the {width}×{height} "
                "guide. Give the color camera's file, or FX,FY,CX,CY in the guide's pixels."
            )
        return self.fx * x_scale, self.fy * y_scale, cx, cy


def read_intrinsics(path: Path) -> CameraIntrinsics:
    """Read Open3D's JSON, or a 3×3 or 4×4 matrix in text, as 7-Scenes, ScanNet and Stray Scanner write it."""
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise GuideganError(f"{path}: is over {MAX_FILE_BYTES >> 20} MiB, too large for a camera matrix.")
    text, size = read_text(path), None
    try:
        if path.suffix.lower() == ".json":
            content = json.loads(text)
            size = int(content["width"]), int(content["height"])
            columns = [float(value) for value in content["intrinsic_matrix"]]
            numbers = [value for row in range(3) for value in columns[row::3]]
        else:
            numbers = [float(word) for word in re.findall(r'[^\s,;"]+', re.sub(r"#.*", "", text))]
    except KeyError as error:
        raise GuideganError(f"{path}: lacks the key {error} of Open3D's camera intrinsics.") from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise GuideganError(f"{path}: not a camera matrix: {summarize_error(error)}.") from error
    if len(numbers) == 16:
        numbers = [value for row in range(3) for value in numbers[4 * row : 4 * row + 3]]
    if len(numbers) != 9 or not _is_pinhole_matrix(numbers) or (size and min(size) <= 0):
        raise GuideganError(f"{path}: not a camera matrix. Expected the rows 'fx 0 cx', '0 fy cy' and '0 0 1'.")
    return CameraIntrinsics(numbers[0], numbers[4], numbers[2], numbers[5], size, path)


def _is_pinhole_matrix(numbers: list[float]) -> bool:
    fx, _, _, below_fx, fy, _, *last_row = numbers
    is_triangular = below_fx == last_row[0] == last_row[1] == 0 and isclose(last_row[2], 1)
    return all(map(isfinite, numbers)) and min(fx, fy) > 0 and is_triangular

"""Rejecting a depth map that cannot belong to its guide."""

import numpy as np
from PIL import Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.tasks.depth.config import MAX_SCALE

WHITE_LEVEL = 250
STROKE_BLOCK_SIZE = 6  # A line drawing has few solid blocks this wide.
ASPECT_TOLERANCE = 1.005  # ScanNet's 640×480 depth belongs with 1296×968 photos.
STRETCH_REMEDY = (
    "If the depth shows the whole photo resized, as a monocular network's does, use `stretch`. "
    "Otherwise register it to the photo first"
)
LINE_DRAWING_MESSAGE = (
    "This looks like a line drawing, not a depth map. To texture it, name a texture model with `model`."
)


def check_depth_matches_guide(depth: np.ndarray, guide: Image.Image) -> None:
    size_error = _describe_size_error((depth.shape[1], depth.shape[0]), guide.size)
    # The more general test is slower and less specific, so it only explains an input that is rejected anyway.
    if depth.dtype == np.uint8 and (_has_thin_strokes_on_white(depth) or (size_error and _resembles_sketch(depth))):
        raise GuideganError(LINE_DRAWING_MESSAGE)
    if size_error:
        raise GuideganError(size_error)


def _describe_size_error(depth_size: tuple[int, int], guide_size: tuple[int, int]) -> str | None:
    sizes = "The depth map is {}×{} and the guide {}×{}".format(*depth_size, *guide_size)
    if not _has_same_aspect(depth_size, guide_size):
        is_rotated = _has_same_aspect(depth_size[::-1], guide_size)
        remedy = "Rotate one of them" if is_rotated else STRETCH_REMEDY
        return f"{sizes}: their aspect ratios differ. {remedy}."
    if any(side > guide_side for side, guide_side in zip(depth_size, guide_size, strict=True)):
        return f"{sizes}: the guide must be at least as large."
    if any(guide_side >= MAX_SCALE * (side + 1) for side, guide_side in zip(depth_size, guide_size, strict=True)):
        return f"{sizes}: more than {MAX_SCALE} times as large. Reduce the guide."
    return None


def _has_same_aspect(depth_size: tuple[int, int], guide_size: tuple[int, int]) -> bool:
    """Return whether one scale factor takes both of the guide's sides to the depth's, rounded up or down."""
    (width, height), (guide_width, guide_height) = depth_size, guide_size
    is_not_taller = guide_width * (height - 1) < ASPECT_TOLERANCE * guide_height * (width + 1)
    return is_not_taller and guide_height * (width - 1) < ASPECT_TOLERANCE * guide_width * (height + 1)


def _has_thin_strokes_on_white(pixels: np.ndarray) -> bool:
    rows, columns = (side // STROKE_BLOCK_SIZE for side in pixels.shape)
    if min(rows, columns) < 8:
        return False
    is_dark = np.asarray(pixels)[: rows * STROKE_BLOCK_SIZE, : columns * STROKE_BLOCK_SIZE] < WHITE_LEVEL
    is_solid = is_dark.reshape(rows, STROKE_BLOCK_SIZE, columns, STROKE_BLOCK_SIZE).all((1, 3))
    return bool(0.005 < is_dark.mean() < 0.3 and is_solid.mean() < is_dark.mean() / 20)


def _resembles_sketch(pixels: np.ndarray) -> bool:
    from guidegan_cli.media.sketch import is_line_drawing  # Deferred: it imports SciPy.

    values = np.ma.filled(pixels, 255)
    return bool(np.median(values) > 0.7 * WHITE_LEVEL) and is_line_drawing(Image.fromarray(values))

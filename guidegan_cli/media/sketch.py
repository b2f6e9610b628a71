"""Line drawings: distinguishing them from photos, and extracting one from a photo."""

import numpy as np
from PIL import Image
from scipy import ndimage

from guidegan_cli.media.images import composite_on_white
from guidegan_cli.media.letterbox import Letterbox

ANALYSIS_SIZE = 256  # The lengths below are in pixels at this size.
MAX_STROKE_WIDTH = 13
MIN_STROKE_CONTRAST = 8  # gray levels
MAX_SOLID_FRACTION = 0.03  # of a drawing's area, that may be dark regions wider than a stroke
DARK_THRESHOLD, PALE_THRESHOLD = 0.65, 0.92  # of the background's brightness
CANNY_SIGMA, CANNY_THRESHOLDS = 2.0, (0.06, 0.15)
BACKGROUND_TOLERANCE = 14  # gray levels


def is_line_drawing(image: Image.Image) -> bool:
    """Return whether the image has marks, nearly all of which are thin."""
    gray = _to_dark_on_light(image)
    has_marks = np.ptp(gray) > MIN_STROKE_CONTRAST
    return bool(has_marks and _compute_solid_fraction(gray, DARK_THRESHOLD) < MAX_SOLID_FRACTION)


def is_sketch_of(sketch: Image.Image, photo: Image.Image) -> bool:
    """A pale object resembles a drawing on shadowed paper, so the photo must also have far more solid area."""
    sketch_fraction, photo_fraction = (
        _compute_solid_fraction(_to_dark_on_light(image), PALE_THRESHOLD) for image in (sketch, photo)
    )
    return is_line_drawing(sketch) and photo_fraction > 1.5 * sketch_fraction + MAX_SOLID_FRACTION


def estimate_background_color(photo: np.ndarray) -> np.ndarray:
    """Return the median color of the border of an (H, W, 3) photo."""
    return np.median(np.concatenate([photo[0], photo[-1], photo[:, 0], photo[:, -1]]), 0)


def compute_foreground_mask(photo: np.ndarray) -> np.ndarray:
    """Return where an (H, W, 3) photo differs from its background color: everywhere, if it has no plain background."""
    differs = np.abs(photo - estimate_background_color(photo)).max(2) > BACKGROUND_TOLERANCE
    return ndimage.binary_closing(differs, np.ones((3, 3)))


def extract_sketch(photo: Image.Image) -> Image.Image:
    """Return a photo's edges, in black on white."""
    from skimage.feature import canny  # Deferred: `translate` does not need it.

    pixels = np.asarray(composite_on_white(photo).resize(Letterbox(photo.size, (ANALYSIS_SIZE,) * 2).box[2:]))
    # Darkening the foreground outlines a white shoe on white, and the square root reveals the seams of a black one.
    shading = np.sqrt(pixels.mean(2) / 255) - 0.15 * compute_foreground_mask(pixels)
    edges = canny(shading, CANNY_SIGMA, *CANNY_THRESHOLDS, mode="nearest")
    return Image.fromarray(~edges).convert("RGB")


def _to_dark_on_light(image: Image.Image) -> np.ndarray:
    size = Letterbox(image.size, (ANALYSIS_SIZE,) * 2).box[2:]
    gray = np.asarray(composite_on_white(image).convert("L").resize(size, reducing_gap=3))
    background = np.median(gray)
    return 255 - gray if gray.max() - background > 2 * (background - gray.min()) else gray


def _compute_solid_fraction(gray: np.ndarray, threshold: float) -> float:
    """Return the fraction of the area that is darker than `threshold` times the background and wider than a stroke."""
    is_dark = gray < threshold * np.percentile(gray, 90)
    return float(ndimage.maximum_filter(ndimage.minimum_filter(is_dark, MAX_STROKE_WIDTH), MAX_STROKE_WIDTH).mean())

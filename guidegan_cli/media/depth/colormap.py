"""False-color previews of depth."""

import numpy as np
from PIL import Image

from guidegan_cli.media.depth.holes import get_valid_mask

# Lightness rises monotonically. Holes are black.
COLOR_STOPS = [(40, 20, 110), (45, 95, 175), (30, 165, 160), (130, 205, 80), (250, 215, 60), (255, 245, 215)]
PALETTE = np.column_stack(
    [np.interp(np.linspace(0, 1, 255), np.linspace(0, 1, len(COLOR_STOPS)), band) for band in np.transpose(COLOR_STOPS)]
).astype(np.uint8)
MAX_PERCENTILE_SAMPLES = 100_000


def get_display_range(values: np.ndarray) -> tuple[float, float]:
    """Return the 0.5th and 99.5th percentiles of a flat array of valid values."""
    samples = values[:: 1 + values.size // MAX_PERCENTILE_SAMPLES].astype(np.float64)
    minimum, maximum = np.percentile(samples, [0.5, 99.5]) if samples.size else (0, 1)
    return float(minimum), float(maximum)


def colorize_depth(
    depth: np.ndarray, display_range: tuple[float, float] | None = None, valid: np.ndarray | None = None
) -> Image.Image:
    """Return an RGB image, from dark blue at the low end of `display_range` to cream at its high end."""
    valid = get_valid_mask(depth) if valid is None else valid
    minimum, maximum = display_range or get_display_range(depth[valid])
    fractions = (np.where(valid, depth, 0).astype(np.float64) - minimum) / (maximum - minimum or 1)
    image = Image.fromarray(np.where(valid, 1.5 + 254 * fractions.clip(0, 1), 0).astype(np.uint8))
    image.putpalette([0, 0, 0, *PALETTE.tobytes()])
    return image.convert("RGB")

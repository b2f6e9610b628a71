"""Interpolation that never sees the photo, as the baseline of a score."""

from contextlib import suppress

import numpy as np
from PIL import Image

from guidegan_cli.tasks.depth.degradations import fill_with_nearest


def upsample_bicubic(depth: np.ndarray, guide: Image.Image) -> np.ndarray:
    """Fill each hole with its nearest value, and resize to the guide's size."""
    filled = fill_with_nearest(depth, (depth != 0) & np.isfinite(depth))  # Ringing may dip below zero.
    return np.asarray(Image.fromarray(filled).resize(guide.size, Image.Resampling.BICUBIC))


def interpolate_linearly(depth: np.ndarray, guide: Image.Image) -> np.ndarray:
    """Interpolate over the Delaunay triangles of the valid pixels, and take the nearest value outside them."""
    from scipy.interpolate import griddata  # Deferred: only one protocol needs it.
    from scipy.spatial import QhullError

    valid, output = depth > 0, upsample_bicubic(depth, guide)
    with suppress(QhullError):  # The points lie on one line.
        linear = griddata(valid.nonzero(), depth[valid], tuple(np.indices(depth.shape)))
        output = np.where(np.isnan(linear), output, linear)
    return output

"""TIFF through tifffile, which keeps the sample types that Pillow truncates or rejects."""

from typing import BinaryIO

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from guidegan_cli.media.limits import check_image_size
from guidegan_cli.media.orientation import Orientation

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_tiff_values(file: BinaryIO) -> np.ndarray:
    """Return the stored numbers of the first series, oriented for display, with the channels last."""
    with tifffile.TiffFile(file) as tiff:
        page, series = tiff.pages.first, tiff.series[0]
        check_image_size(page.imagewidth, page.imagelength, series.size // (page.imagewidth * page.imagelength))
        values = series.asarray()
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            values = (page.colormap.T[values] >> 8).astype(np.uint8)
        return _orient(page, np.moveaxis(values, 0, -1) if series.axes == "SYX" else values)


def has_high_depth(file: BinaryIO) -> bool:
    with tifffile.TiffFile(file) as tiff:
        return tiff.pages.first.bitspersample > 8


def read_high_depth_tiff(file: BinaryIO) -> tuple[np.ndarray, bytes | None] | None:
    """Return the first page as (H, W, C) floats in which white is 1, and its ICC profile.

    Return None for a page of unsigned 8-bit samples or of another color model, which Pillow reads correctly.
    """
    with tifffile.TiffFile(file) as tiff:
        page = tiff.pages.first
        is_gray = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        if page.dtype in (np.uint8, np.bool_, None) or not (is_gray or page.photometric == PHOTOMETRIC.RGB):
            return None
        check_image_size(page.imagewidth, page.imagelength, page.samplesperpixel)
        stored = page.asarray()
        stored = np.atleast_3d(np.moveaxis(stored, 0, -1) if page.axes == "SYX" else stored)
        color_count = 1 if is_gray else 3
        alpha_kind = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
        black, white = _get_value_range(page, stored[..., :color_count])
        values = stored[..., : color_count + (alpha_kind != EXTRASAMPLE.UNSPECIFIED)].astype(np.float32)
        values -= black
        values /= white - black or 1
        color, alpha = values[..., :color_count], values[..., color_count:]
        if alpha_kind == EXTRASAMPLE.ASSOCALPHA:
            np.minimum(np.divide(color, alpha, out=color, where=alpha > 0), 1, out=color)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            np.subtract(1, color, out=color)
        return _orient(page, values), page.iccprofile


def _get_value_range(page: tifffile.TiffPage, values: np.ndarray) -> tuple[float, float]:
    if values.dtype.kind == "f":
        return 0, 1
    if values.dtype.kind == "u" and page.bitspersample <= 16:
        return 0, 2**page.bitspersample - 1
    return float(values.min()), float(values.max())  # Signed and 32-bit samples are measurements with no fixed white.


def _orient(page: tifffile.TiffPage, values: np.ndarray) -> np.ndarray:
    return Orientation.from_exif(page.tags.valueof("Orientation", 1)).apply(values)

"""Images at their own bit depth: Pillow images of 8 bits, and arrays of 16-bit or floating-point values."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.formats import DEPTH_FORMATS
from guidegan_cli.media.handlers import MediaHandler
from guidegan_cli.media.image_writing import IMAGE_OUTPUT_SUFFIXES, encode_png, write_image
from guidegan_cli.media.images import IMAGE_SUFFIXES, composite_on_white, decode_image, read_image
from guidegan_cli.media.sources import Source, is_encoded, open_source, to_array
from guidegan_cli.media.tiff import TIFF_SIGNATURES, has_high_depth

type Raster = Image.Image | np.ndarray  # An array is (H, W) or (H, W, C), and uint16 or float32.

TIFF_SUFFIXES = (".tif", ".tiff")
PNG_SIGNATURE, PNG_BIT_DEPTH_OFFSET = b"\x89PNG", 24
NETPBM_SIGNATURES = (b"P5", b"P6")


def read_raster(source: Source) -> Raster:
    """Return 16-bit and floating-point values as they are stored, and anything else as `read_image` does."""
    if is_encoded(source):
        with open_source(source) as file:
            values = _decode_high_depth(file)
            return decode_image(file) if values is None else _check_values(values)
    is_high_depth = not isinstance(source, Image.Image) or source.mode.startswith(("I", "F"))
    values = to_array(source) if is_high_depth else np.empty(0, np.uint8)
    return read_image(source) if values.dtype in (np.uint8, np.bool_) else _check_values(np.asarray(values))


def write_raster(raster: Raster, output: OutputFile) -> None:
    if isinstance(raster, Image.Image):
        write_image(raster, output)
        return
    suffixes = (".png", *TIFF_SUFFIXES) if raster.dtype == np.uint16 else TIFF_SUFFIXES
    if output.suffix not in suffixes:
        raise GuideganError(f"{output.path}: cannot hold {raster.dtype} pixels. Choose from: {', '.join(suffixes)}.")
    with output.stage() as path:
        if output.suffix == ".png":
            path.write_bytes(encode_png(np.ascontiguousarray(raster)))
        else:
            is_color = raster.ndim == 3 and raster.shape[2] >= 3
            alpha = ["unassalpha"] * (raster.ndim == 3 and raster.shape[2] in (2, 4))
            tifffile.imwrite(path, raster, photometric="rgb" if is_color else "minisblack", extrasamples=alpha)


def render_raster(raster: Raster) -> Image.Image:
    """Return an 8-bit RGB view. An array is stretched over its own range."""
    if isinstance(raster, Image.Image):
        return composite_on_white(raster).convert("RGB")
    values = split_alpha(raster)[0].astype(np.float32)
    levels = (values - values.min()) * (255 / (np.ptp(values) or 1))
    return Image.fromarray(levels.round().astype(np.uint8).repeat(3 // values.shape[2], 2))


def split_alpha(raster: Raster) -> tuple[np.ndarray, np.ndarray | None]:
    """Return (H, W, 1 or 3) colors, and (H, W, 1) alpha if there is any."""
    values = np.atleast_3d(np.asarray(raster))
    return (values[..., :-1], values[..., -1:]) if values.shape[2] in (2, 4) else (values, None)


def _decode_high_depth(file: BinaryIO) -> np.ndarray | None:
    """Return None, with the file at its start, for an image of 8 bits or fewer."""
    header, values = file.read(PNG_BIT_DEPTH_OFFSET + 1), None
    file.seek(0)
    is_png16 = header.startswith(PNG_SIGNATURE) and header[PNG_BIT_DEPTH_OFFSET:] == b"\x10"
    if (
        is_png16
        or header.startswith(NETPBM_SIGNATURES)
        or (header.startswith(TIFF_SIGNATURES) and has_high_depth(file))
    ):
        file.seek(0)
        values = next(each for each in DEPTH_FORMATS if header.startswith(each.signatures)).read(file)
    file.seek(0)
    return values if values is not None and values.itemsize > 1 else None


def _check_values(values: np.ndarray) -> np.ndarray:
    is_image_shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not is_image_shaped or not values.size or values.dtype.kind not in "uif":
        raise GuideganError(f"Expected one image of up to four channels, not {values.dtype} of shape {values.shape}.")
    values = values.astype(np.uint16 if values.dtype.name == "uint16" else np.float32, copy=False)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise GuideganError("Some pixels are NaN or infinite. Replace them with numbers.")
    return values


def _get_output_suffix(input_path: Path) -> str:
    return input_path.suffix.lower() if input_path.suffix.lower() in TIFF_SUFFIXES else ".png"


RASTER_HANDLER = MediaHandler[Raster](
    input_suffixes=IMAGE_SUFFIXES,
    output_suffixes=IMAGE_OUTPUT_SUFFIXES,
    read=read_raster,
    write=write_raster,
    render_preview=render_raster,
    get_output_suffix=_get_output_suffix,
)

"""Reading and writing depth maps without changing their values."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.colormap import colorize_depth
from guidegan_cli.media.depth.formats import DEPTH_FORMATS
from guidegan_cli.media.depth.holes import DepthConvention
from guidegan_cli.media.handlers import MediaHandler
from guidegan_cli.media.images import decode_image
from guidegan_cli.media.sources import Source, is_encoded, open_source, to_array

FORMAT_BY_SUFFIX = {suffix: file_format for file_format in DEPTH_FORMATS for suffix in file_format.suffixes}
SIGNATURE_BYTES = 8


def read_depth(source: Source) -> np.ndarray:
    """Return (H, W) depth in the source's type. Transparent or masked pixels make the result a masked array."""
    if isinstance(source, Image.Image):
        return _to_single_channel(np.asarray(source.convert("RGBA") if source.mode == "P" else source))
    if not is_encoded(source):
        return _to_single_channel(to_array(source))
    with open_source(source) as file:
        return _to_single_channel(_decode(file))


def write_depth(depth: np.ndarray, output: OutputFile) -> None:
    """Write the values exactly, in the array's own type if the format has it."""
    file_format, values = FORMAT_BY_SUFFIX[output.suffix], np.asarray(depth)
    if file_format.dtypes and values.dtype.name not in file_format.dtypes:
        values = _cast_losslessly(values, np.dtype(file_format.dtypes[-1]), output.path)
    with output.stage() as path:
        try:
            file_format.write(path, np.ascontiguousarray(values))
        except RuntimeError as error:  # how OpenEXR reports a full disk
            raise OSError(summarize_error(error)) from error


def _decode(file: BinaryIO) -> np.ndarray:
    signature = file.read(SIGNATURE_BYTES)
    file.seek(0)
    for file_format in DEPTH_FORMATS:
        if signature.startswith(file_format.signatures):
            return file_format.read(file)
    try:
        return np.asarray(decode_image(file))
    except GuideganError as error:
        raise GuideganError(f"not a depth map in a known format ({', '.join(FORMAT_BY_SUFFIX)}).") from error


def _to_single_channel(values: np.ndarray) -> np.ndarray:
    description = f"{values.dtype} of shape {values.shape}"
    while values.ndim > 2 and len(values) == 1 and values.shape[-1] > 4:  # a batch of one
        values = values[0]
    is_image_shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not is_image_shaped or not values.size or values.dtype.kind not in "uif":
        raise GuideganError(f"Depth must be one (H, W) map of numbers, not {description}.")
    channels = np.atleast_3d(np.ma.filled(values, 0).astype(values.dtype.newbyteorder("=")))
    depth, mask = channels[..., 0], np.atleast_3d(np.ma.getmaskarray(values))[..., 0]
    if channels.shape[2] >= 3 and not all(np.array_equal(depth, channels[..., n], equal_nan=True) for n in (1, 2)):
        raise GuideganError(
            "This is a color image, not depth: a photo belongs in `guide`, and false colors have lost the "
            "distances. Export the raw depth, such as a 16-bit PNG."
        )
    if channels.shape[2] in (2, 4):
        mask = mask | ~(channels[..., -1] > 0)
    return np.ma.array(np.where(mask, 0, depth), mask=mask) if mask.any() else np.ascontiguousarray(depth)


def _cast_losslessly(depth: np.ndarray, dtype: np.dtype, path: Path) -> np.ndarray:
    valid = DepthConvention.infer(depth).get_valid_mask(depth)
    with np.errstate(over="ignore", invalid="ignore"):
        converted = (np.where(valid, depth, 0) if dtype.kind == "u" else depth).astype(dtype)
    if depth.dtype.kind == "f":  # Rounding to float32 is expected, but overflow and underflow are not.
        is_lossless = dtype.kind == "f" and np.allclose(converted[valid], depth[valid], rtol=1e-6, atol=0)
    else:
        is_lossless = np.array_equal(converted[valid], depth[valid])
    if not is_lossless:
        raise GuideganError(f"{path}: stores {dtype}, which cannot hold this {depth.dtype} depth. Use .tif or .npy.")
    return converted


def _get_output_suffix(input_path: Path) -> str:
    suffix = input_path.suffix.lower()
    return suffix if suffix in FORMAT_BY_SUFFIX else ".png"


DEPTH_HANDLER = MediaHandler(
    input_suffixes=FORMAT_BY_SUFFIX,
    output_suffixes=FORMAT_BY_SUFFIX,
    read=read_depth,
    write=write_depth,
    render_preview=colorize_depth,
    get_output_suffix=_get_output_suffix,
)

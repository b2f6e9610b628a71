"""Converting between stored pixels and the networks' range, in which [-1, 1] is a format's `value_range`."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.images import composite_on_white
from guidegan_cli.media.rasters import Raster, split_alpha
from guidegan_cli.ops.image import compute_luma
from guidegan_cli.tasks.pix2pix.config import PixelFormat

WHITE_LEVELS = {"uint8": 255, "uint16": 65535, "float32": 1}
MAX_GRAY_CHROMA = 1  # JPEG's rounding leaves a gray image's channels this far apart.


def flatten_raster(raster: Raster) -> np.ndarray:
    """Return (H, W, 1 or 3), with white behind the transparent pixels of an 8-bit image."""
    return split_alpha(composite_on_white(raster) if isinstance(raster, Image.Image) else raster)[0]


def infer_pixel_format(images: Sequence[np.ndarray]) -> PixelFormat:
    """Return the deepest type among the images, and the range that they use of it: 12-bit data uses a sixteenth."""
    dtype = max((image.dtype for image in images), key=lambda dtype: dtype.itemsize).name
    is_gray = all(np.ptp(x, axis=2).max() <= MAX_GRAY_CHROMA * (x.dtype == np.uint8) for x in images)
    deepest, white = [image for image in images if image.dtype == dtype], WHITE_LEVELS[dtype]
    low, high = float(min(image.min() for image in deepest)), float(max(image.max() for image in deepest))
    if dtype == "uint8" or low == high or (0 <= low < white / 4 and white / 2 < high <= white):
        low, high = 0, white
    return PixelFormat.model_validate({"channels": 1 if is_gray else 3, "dtype": dtype, "value_range": (low, high)})


def adapt_pixel_format(pixel_format: PixelFormat, dtype: str) -> PixelFormat:
    """Return the format for the same images in another type. Only a full-range format has one."""
    if dtype == pixel_format.dtype:
        return pixel_format
    if not is_full_range(pixel_format):
        low, high = pixel_format.value_range
        raise GuideganError(
            f"Its pixels are {dtype}, but the model's are {pixel_format.dtype}, from {low:g} to {high:g}."
        )
    return pixel_format.model_copy(update={"dtype": dtype, "value_range": (0, WHITE_LEVELS[dtype])})


def is_full_range(pixel_format: PixelFormat) -> bool:
    return pixel_format.value_range == (0, WHITE_LEVELS[pixel_format.dtype])


def encode_pixels(pixels: Tensor, pixel_format: PixelFormat) -> Tensor:
    """Return float32 (N, pixel_format.channels, H, W) from stored values with one or three channels."""
    values, (low, high) = pixels.float(), pixel_format.value_range
    if values.shape[1] > pixel_format.channels:
        values = compute_luma(values)
    return ((values - low) * (2 / (high - low)) - 1).expand(-1, pixel_format.channels, -1, -1)


def decode_pixels(values: Tensor, pixel_format: PixelFormat) -> Tensor:
    """Return stored values, still as float32. Only an integer type's limits clip them."""
    low, high = pixel_format.value_range
    pixels = (values.float() + 1) * ((high - low) / 2) + low
    return pixels if pixel_format.dtype == "float32" else pixels.round().clamp(0, WHITE_LEVELS[pixel_format.dtype])


def encode_array(image: np.ndarray, pixel_format: PixelFormat) -> Tensor:
    """Encode an (H, W, C) array of any type that `adapt_pixel_format` accepts."""
    pixels = torch.from_numpy(image.astype(np.float32))[None].permute(0, 3, 1, 2)
    return encode_pixels(pixels, adapt_pixel_format(pixel_format, image.dtype.name))

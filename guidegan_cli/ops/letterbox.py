"""Fitting a (1, C, H, W) uint8 image into a canvas, and taking a result back out."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.media.letterbox import Letterbox
from guidegan_cli.ops.conversion import image_to_uint8, nchw_to_hwc
from guidegan_cli.ops.image import resize_uint8


def get_letterbox(pixels: Tensor, canvas_size: tuple[int, int]) -> Letterbox:
    return Letterbox((pixels.shape[3], pixels.shape[2]), canvas_size)


def apply_letterbox(pixels: Tensor, letterbox: Letterbox) -> Tensor:
    """Return the image within the canvas, with its edges replicated to fill the margins."""
    left, top, width, height = letterbox.box
    x, y = map(torch.arange, letterbox.canvas_size)
    rows, columns = (y - top).clamp(0, height - 1), (x - left).clamp(0, width - 1)
    return resize_uint8(pixels, (height, width)).index_select(2, rows).index_select(3, columns)


def letterbox_image(image: Image.Image, canvas_size: tuple[int, int]) -> np.ndarray:
    """Return (canvas height, canvas width, 3) uint8."""
    return nchw_to_hwc(apply_letterbox(image_to_uint8(image), Letterbox(image.size, canvas_size))).contiguous().numpy()


def get_content_mask(letterbox: Letterbox) -> Tensor:
    """Return where the image lies within the canvas, as (height, width)."""
    left, top, width, height = letterbox.box
    x, y = map(torch.arange, letterbox.canvas_size)
    return ((y >= top) & (y < top + height))[:, None] & (x >= left) & (x < left + width)


def remove_letterbox(canvas: Tensor, letterbox: Letterbox) -> Tensor:
    """Crop the margins away, and resize to the original image's size."""
    left, top, width, height = letterbox.box
    content = canvas.index_select(2, torch.arange(height) + top).index_select(3, torch.arange(width) + left)
    return resize_uint8(content.contiguous(memory_format=torch.channels_last), letterbox.image_size[::-1])

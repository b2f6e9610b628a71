"""Conversions between Pillow images, (H, W, C) arrays, and channels-last (N, C, H, W) tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.media.images import composite_on_white


def stack_images(images: Sequence[Image.Image | np.ndarray]) -> Tensor:
    """Copy (H, W, C) images of one size into an (N, C, H, W) tensor of their type."""
    return torch.from_numpy(np.stack([np.asarray(image) for image in images])).permute(0, 3, 1, 2)


def hwc_to_nchw(array: Tensor | np.ndarray) -> Tensor:
    """Return (H, W) or (H, W, C) as (1, C, H, W). An array is copied, and a tensor is viewed."""
    values = torch.from_numpy(array.copy()) if isinstance(array, np.ndarray) else array
    return values[None, None] if values.dim() == 2 else values[None].permute(0, 3, 1, 2)


def nchw_to_hwc(batch: Tensor) -> Tensor:
    """Return (1, C, H, W) as (H, W, C)."""
    return batch[0].permute(1, 2, 0)


def image_to_uint8(image: Image.Image) -> Tensor:
    """Return (1, 3, H, W) uint8, with white behind any transparent pixels."""
    return hwc_to_nchw(np.asarray(composite_on_white(image)))


def uint8_to_image(pixels: Tensor) -> Image.Image:
    """Return (1, 3, H, W) uint8 as an RGB image."""
    return Image.fromarray(nchw_to_hwc(pixels).contiguous().cpu().numpy())


def normalize_uint8(pixels: Tensor) -> Tensor:
    """Map [0, 255] to floats in [-1, 1]."""
    return (pixels / 127.5).sub_(1)


def denormalize_to_uint8(images: Tensor) -> Tensor:
    """Map [-1, 1] to uint8, clamping."""
    return images.detach().float().add(1).mul_(127.5).round_().clamp_(0, 255).byte()


def images_to_tensor(images: Sequence[Image.Image | np.ndarray]) -> Tensor:
    """Return uint8 images of one size as (N, C, H, W) in [-1, 1]."""
    return normalize_uint8(stack_images(images))

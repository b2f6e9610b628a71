"""Resampling (N, C, H, W) tensors between the guide's size and the sensor's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.errors import GuideganError
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.ops.shapes import Size, get_spatial_size, is_same_size, is_true_outside_export


def resize_bicubic(tensor: Tensor, size: Size) -> Tensor:
    """Resize as Pillow does. Without `antialias`, torch upsamples with another kernel."""
    return F.interpolate(tensor, size, mode="bicubic", antialias=True)


def resize_bilinear(tensor: Tensor, size: Size) -> Tensor:
    return F.interpolate(tensor, size, mode="bilinear")


def stretch_to_aspect(depth: np.ndarray, guide_size: Size) -> np.ndarray:
    """Resample (h, w) depth, with holes as zeros, to the guide's aspect ratio and at most its size."""
    scale = min(1, (depth.size / (guide_size[0] * guide_size[1])) ** 0.5)
    size = max(1, round(scale * guide_size[0])), max(1, round(scale * guide_size[1]))
    values = hwc_to_nchw(depth.astype(np.result_type(depth.dtype, np.float32)))
    total, weight = resize_bilinear(values, size), resize_bilinear((values > 0).to(values.dtype), size)
    if not (weight >= 0.5).any():
        raise GuideganError("It has too few valid pixels to be stretched.")
    return (total / weight).where(weight >= 0.5, 0)[0, 0].numpy()


def sample_centers(tensor: Tensor, size: Size) -> Tensor:
    """Take the pixel at the center of each block, or the later of two."""
    if is_true_outside_export(is_same_size(get_spatial_size(tensor), size)):
        return tensor
    for axis, (old, new) in enumerate(zip(get_spatial_size(tensor), size, strict=True), 2):
        tensor = tensor.index_select(axis, (2 * torch.arange(new, device=tensor.device) + 1) * old // (2 * new))
    return tensor


def sample_corners(tensor: Tensor, size: Size) -> Tensor:
    """Take the bottom-right pixel of each block."""
    return F.interpolate(tensor.flip(2, 3), size, mode="nearest").flip(2, 3)


def shift(tensor: Tensor, dy: int, dx: int) -> Tensor:
    """Shift the content by (dy, dx) pixels, replicating the edge."""
    return F.pad(tensor, [dx, -dx, dy, -dy], mode="replicate")


def max_filter_3x3(tensor: Tensor) -> Tensor:
    """Return the maximum of each 3×3 neighborhood. `max_pool2d` is several times slower with few channels."""
    padded = F.pad(tensor, [1, 1, 1, 1], mode="replicate")
    rows = torch.maximum(torch.maximum(padded[..., :-2, :], padded[..., 2:, :]), padded[..., 1:-1, :])
    return torch.maximum(torch.maximum(rows[..., :-2], rows[..., 2:]), rows[..., 1:-1])

"""Resizing, cropping and filtering of (N, C, H, W) images."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.shapes import Size, get_spatial_size, is_same_size, is_true_outside_export


def resize_uint8(pixels: Tensor, size: Size, mode: str = "bicubic") -> Tensor:
    """Resize with antialiasing, as Pillow does."""
    if is_true_outside_export(is_same_size(get_spatial_size(pixels), size)):
        return pixels
    if is_true_outside_export(pixels.is_cpu):  # Only the CPU has a uint8 kernel, which is many times as fast.
        return F.interpolate(pixels, size, mode=mode, antialias=True)
    for pass_size in ((pixels.shape[2], size[1]), size):  # That kernel rounds between its two passes.
        pixels = F.interpolate(pixels.float(), pass_size, mode=mode, antialias=True).round().clamp(0, 255)
    return pixels.byte()


def center_crop_square(pixels: Tensor) -> Tensor:
    height, width = get_spatial_size(pixels)
    side = min(height, width)
    return pixels.narrow(2, (height - side) // 2, side).narrow(3, (width - side) // 2, side)


def crop_randomly(images: Tensor, side: int) -> Tensor:
    """Return one random window of a batch: `side` rows high, and as many columns narrower as it is rows lower.

    The offset stays on the device, for CUDA graphs.
    """
    if not (margin := images.shape[2] - side):
        return images
    offsets = torch.randint(margin + 1, (2,), device=images.device)
    rows, columns = (offsets[x] + torch.arange(images.shape[2 + x] - margin, device=images.device) for x in (0, 1))
    return images.permute(0, 2, 3, 1).index_select(1, rows).index_select(2, columns).permute(0, 3, 1, 2)


def standardize_luma(images: Tensor) -> Tensor:
    """Return the channel mean of images in [-1, 1], (N, 1, H, W), with zero mean and nearly unit variance."""
    luma = images.mean(1, keepdim=True)
    centered = luma - luma.mean((2, 3), keepdim=True)
    return centered * (centered.square().mean((2, 3), keepdim=True) + 2e-3).rsqrt()


def equalize_luma(images: Tensor, knot_count: int = 16, min_knot_spacing: float = 0.008) -> Tensor:
    """Return the channel mean, (N, 1, H, W), with a nearly uniform histogram over [-1, 1]. It is differentiable.

    The tone curve is piecewise linear between quantiles. `min_knot_spacing` bounds its slope in a blank image.
    """
    luma = images.float().mean(1, keepdim=True)
    knots = F.adaptive_avg_pool1d(luma[..., ::2, ::2].flatten(1).sort(1).values, knot_count)[..., None, None]
    spacing = knots.diff(dim=1) + min_knot_spacing
    return ((luma - (knots[:, 1:] + knots[:, :-1]) / 2) * (2 / spacing)).clamp(-1, 1).mean(1, keepdim=True)


def detect_line_art(images: Tensor) -> Tensor:
    """Return (N, 1, 1, 1): whether each image in [-1, 1] is colorless and nearly all white."""
    saturation = images.amax(1, keepdim=True) - images.amin(1, keepdim=True)
    return (saturation.mean((2, 3), keepdim=True) < 0.01) & (images.mean((1, 2, 3), keepdim=True) > 0.6)


def compute_luma(pixels: Tensor) -> Tensor:
    """Return the BT.601 luma of RGB images, (N, 1, H, W), as floats."""
    red, green, blue = pixels.float().split(1, 1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def compute_log_colors(pixels: Tensor) -> Tensor:
    """Map [0, 255] to about [-2, 1], where an edge has the same height in light and in shadow."""
    return (pixels / 255).add_(0.04).log_().add_(1)


def compress_range(values: Tensor) -> Tensor:
    """A signed logarithm, like `asinh` but several times as fast."""
    return values.sign() * (values.abs() + 1).log()


def box_filter(tensor: Tensor, window_size: int) -> Tensor:
    """Return the mean of the odd-sized window around each pixel, replicating the edges. `avg_pool2d` is far slower."""
    height, width = get_spatial_size(tensor)
    total = F.pad(tensor, [window_size // 2] * 4, mode="replicate")
    for dim, length in ((2, height), (3, width)):
        total = reduce(torch.add, (total.narrow(dim, offset, length) for offset in range(window_size)))
    return total / window_size**2

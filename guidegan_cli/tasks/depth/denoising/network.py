"""The denoising network: a small bFT U-Net that predicts a filter kernel for each pixel."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.guided_unet import GuidedUNet
from guidegan_cli.nn.layers import make_conv2d, scale_channels
from guidegan_cli.ops.image import box_filter, compress_range, compute_log_colors, resize_uint8
from guidegan_cli.ops.shapes import crop_to_size, get_spatial_size, pad_to_multiple
from guidegan_cli.ops.tiling import Window, apply_tiled

NEIGHBOR_OFFSETS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1))  # (y, x)
INPUT_CHANNELS = 8
DEPTH_CHANNELS, GUIDE_CHANNELS, BLOCK_COUNTS = (32, 40, 48), (8, 16, 16), (1, 1, 1)  # from 1/2 to 1/8 resolution
NOISE_BLOCK_SIZE, NOISE_WINDOW = 8, 3  # in pixels, and in blocks
MIN_NOISE = 3e-4  # relative to the depth
SMOOTHING_WINDOW = 5


class DepthDenoiser(nn.Module):
    """`depth` is (N, 1, H, W) with holes as zeros, which stay zero, and `guide` is (N, 3, H, W) in [0, 255]."""

    receptive_radius = 48

    def __init__(self, width: float = 1) -> None:
        super().__init__()
        channels, guide_channels = (scale_channels(counts, width) for counts in (DEPTH_CHANNELS, GUIDE_CHANNELS))
        self.depth_in = make_conv2d(INPUT_CHANNELS, channels[0], 4, 2)
        self.guide_in = make_conv2d(3, guide_channels[0], 4, 2)
        self.unet = GuidedUNet(channels, guide_channels, BLOCK_COUNTS)
        self.head = make_conv2d(channels[0], 4 * (len(NEIGHBOR_OFFSETS) + 2), 1, gain=0.05)

    def forward(self, depth: Tensor, guide: Tensor) -> Tensor:
        size, (depth, guide) = get_spatial_size(depth), (pad_to_multiple(x, NOISE_BLOCK_SIZE) for x in (depth, guide))
        with torch.no_grad():
            mask = (depth > 0).float().contiguous()
            log_depth = depth.where(depth > 0, 1).log().contiguous()
            differences = _compute_neighbor_differences(log_depth, mask)
            curvature = differences[:, :4].mean(1, keepdim=True)
            noise = _estimate_noise(curvature, mask)
            window_mean = box_filter(log_depth, SMOOTHING_WINDOW) / (box_filter(mask, SMOOTHING_WINDOW) + 1e-9)
            to_mean = (window_mean - log_depth) * mask
            relative = compress_range(torch.cat([differences[:, :4], curvature, to_mean], 1) / (2 * noise))
            inputs = torch.cat([relative, noise.log() + 6, 2 * mask - 2], 1)
        inputs, guide = (x.contiguous(memory_format=torch.channels_last) for x in (inputs, compute_log_colors(guide)))
        outputs = self.head(self.unet(self.depth_in(inputs), self.guide_in(guide))).float()
        # Signed weights on differences can move an edge, and a multiple of the noise can smooth over any distance.
        basis = torch.cat([differences / 4, to_mean / 2, 2 * noise], 1)
        correction = (F.pixel_shuffle(outputs.contiguous(), 2) * basis).sum(1, keepdim=True)
        return crop_to_size(depth * correction.clamp(-2, 2).exp(), size)

    def denoise(self, depth: Tensor, guide: Tensor) -> Tensor:
        """Denoise one depth map of any size, given a uint8 guide that is at least as large."""
        guide = resize_uint8(guide, get_spatial_size(depth))

        def denoise_tile(window: Window) -> Tensor:
            return self(window.crop(depth), window.crop(guide))

        return apply_tiled(denoise_tile, get_spatial_size(depth), self.receptive_radius)


def _compute_neighbor_differences(values: Tensor, mask: Tensor) -> Tensor:
    """Return each neighbor's value minus the pixel's, (N, 8, H, W), or zero if either is a hole."""
    (height, width), padded = get_spatial_size(values), F.pad(torch.cat([values, mask], 1), [1, 1, 1, 1])
    neighbors = torch.stack(
        [padded[..., 1 + y : 1 + y + height, 1 + x : 1 + x + width] for y, x in NEIGHBOR_OFFSETS], 2
    )
    return (neighbors[:, 0] - values) * neighbors[:, 1] * mask


def _estimate_noise(curvature: Tensor, mask: Tensor) -> Tensor:
    """Return the local size of the curvature, by a mean of square roots, which edges barely raise."""
    sums = F.avg_pool2d(torch.cat([curvature.abs().sqrt(), mask], 1), NOISE_BLOCK_SIZE)
    total, count = box_filter(sums, NOISE_WINDOW).chunk(2, 1)
    noise = (total / (count + 1e-3)).square() + MIN_NOISE
    return F.interpolate(noise, scale_factor=NOISE_BLOCK_SIZE, mode="bilinear")

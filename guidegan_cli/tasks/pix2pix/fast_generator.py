"""The fast generator: a linear filter, plus a U-Net that computes no statistics, so tiles and video frames agree."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.layers import (
    LEAKY_RELU_SLOPE,
    apply_leaky_relu_,
    downsample_2x,
    make_conv2d,
    make_padded_conv2d,
    normalize_channels,
    scale_channels,
    upsample_2x,
)
from guidegan_cli.nn.noise import NoiseSource, Origin, compute_noise_pattern
from guidegan_cli.tasks.pix2pix.linear_fit import KERNEL_SIZE, LinearFit

CHANNELS = (24, 48, 96, 160)  # from 1/2 to 1/16 resolution
LAYER_COUNTS = (1, 2, 3, 3)  # in the decoder
PIXEL_CHANNELS, NOISE_CHANNELS = 16, 4
MIN_RESIDUAL_SCALE = 0.01


class _DecoderStage(nn.Module):
    def __init__(self, channels: int, out_channels: int, level: int, has_noise: bool) -> None:
        super().__init__()
        self.level = level
        self.noise_projection = make_conv2d(NOISE_CHANNELS, channels, 1, gain=0.1) if has_noise else None
        self.layers = nn.ModuleList(
            make_padded_conv2d(channels, channels, gain=0.5) for _ in range(LAYER_COUNTS[level])
        )
        self.projection = make_conv2d(channels, out_channels, 1, gain=0.5)

    def forward(self, features: Tensor, noise: NoiseSource) -> Tensor:
        if self.noise_projection:
            features = features + self.noise_projection(
                noise.sample_like(features, self.level, self.level, NOISE_CHANNELS)
            )
        for layer in self.layers:
            features = features + layer(
                F.leaky_relu(normalize_channels(features) if self.level else features, LEAKY_RELU_SLOPE)
            )
        return upsample_2x(self.projection(features)).to(features.dtype)


class FastPairGenerator(nn.Module):
    """Maps (N, C, H, W) to (N, C′, H, W). With `has_noise` it can put texture where the input is flat."""

    size_multiple = 16
    receptive_radius = 160
    residual_scale: Tensor

    def __init__(self, in_channels: int, out_channels: int, width: float, has_noise: bool) -> None:
        super().__init__()
        pixel_channels, *channels = scale_channels([PIXEL_CHANNELS, *CHANNELS], width)
        self.linear_filter = make_padded_conv2d(in_channels, out_channels, KERNEL_SIZE, gain=0).requires_grad_(False)
        self.register_buffer("residual_scale", torch.ones(()))
        self.stem = make_padded_conv2d(in_channels, channels[0], 4, 2, gain=2)
        self.down = nn.ModuleList(make_padded_conv2d(fine, coarse) for fine, coarse in pairwise(channels))
        self.stages = nn.ModuleList(
            _DecoderStage(coarse, fine, level, has_noise)
            for level, (fine, coarse) in enumerate(pairwise([pixel_channels, *channels]))
        )
        self.pixel_in = make_padded_conv2d(in_channels + out_channels, pixel_channels)
        self.pixel_conv = make_conv2d(pixel_channels, pixel_channels, 1)
        self.head = make_padded_conv2d(pixel_channels, out_channels, gain=0.1)

    @torch.no_grad()
    def initialize_from_fit(self, fit: LinearFit) -> None:
        """Start as the best linear filter, and scale the network's output to that filter's error."""
        self.linear_filter.load_state_dict({"weight": fit.weight, "bias": fit.bias})
        self.residual_scale.fill_(max(fit.residual_std, MIN_RESIDUAL_SCALE))

    def forward(self, images: Tensor, origin: Origin = (0, 0)) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 has too few digits for a pixel's value.
            filtered = self.linear_filter(images)
        noise = NoiseSource(None if self.training else compute_noise_pattern(images.new_zeros(1, 1)), origin)
        levels = [apply_leaky_relu_(self.stem(images))]
        for layer in self.down:
            levels.append(apply_leaky_relu_(layer(downsample_2x(levels[-1]))))
        levels.insert(0, self.pixel_in(torch.cat([images, filtered], 1).contiguous(memory_format=torch.channels_last)))
        features = levels.pop()
        for stage in reversed(self.stages):
            features = stage(features, noise) + levels.pop()
        features = apply_leaky_relu_(self.pixel_conv(apply_leaky_relu_(features)))
        return filtered.addcmul(self.residual_scale, self.head(features).float())

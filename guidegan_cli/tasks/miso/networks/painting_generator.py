"""The `painting` generator: a style-modulated U-Net that synthesizes every pixel, with no color path around it."""

import copy
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from guidegan_cli.nn.layers import apply_leaky_relu_, downsample_2x, make_padded_conv2d, scale_channels
from guidegan_cli.nn.noise import Origin
from guidegan_cli.tasks.miso.networks.decoder import UPSAMPLED_CHANNELS, ModulatedGenerator, make_mapping_network
from guidegan_cli.tasks.miso.networks.statistics import VarMean, compute_joint_var_mean, compute_var_mean

CHANNELS = (32, 64, 96, 128)  # at 1/2, 1/4, 1/8 and 1/16 resolution
LAYER_COUNTS = (2, 3, 4, 3)
EMBEDDING_DIM = 256
STATISTIC_COUNT = 4  # the input's mean color and its contrast
VARIANCE_FLOOR = 0.03  # keeps a flat image's noise from being amplified


class PaintingContent(NamedTuple):
    statistics: Tensor  # (N, STATISTIC_COUNT)
    normalized: Tensor  # (N, 3, H, W)
    levels: list[Tensor]  # the encoder's features, from the finest


class PaintingGenerator(ModulatedGenerator[PaintingContent]):
    """Only the input is normalized over the image, so fixing its statistics makes tiles and video frames agree."""

    receptive_radius = 144
    synthesizes_pixels = True
    fixed_statistics: VarMean | None = None

    def __init__(self, style_dim: int, width: float = 1) -> None:
        super().__init__()
        *channels, embedding_dim = scale_channels([*CHANNELS, EMBEDDING_DIM], width)
        self.mapping = make_mapping_network(style_dim + STATISTIC_COUNT, embedding_dim)
        self.stem = make_padded_conv2d(3, channels[0], 4, 2)
        self.down = nn.ModuleList(make_padded_conv2d(fine, coarse) for fine, coarse in pairwise(channels))
        self._add_stages([UPSAMPLED_CHANNELS, *channels], LAYER_COUNTS, embedding_dim)
        self._add_output_layer(3, embedding_dim, gain=0.3)

    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        generator = copy.copy(self)
        generator.fixed_statistics = compute_joint_var_mean(images, style.device)
        return generator

    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> PaintingContent:
        variance, mean = self.fixed_statistics or compute_var_mean(images)
        std = (variance.mean(1, keepdim=True) + VARIANCE_FLOOR).sqrt()  # One scale for all channels preserves hues.
        normalized = ((images - mean) / std).contiguous(memory_format=torch.channels_last)
        levels = [apply_leaky_relu_(self.stem(normalized))]
        for layer in self.down:
            levels.append(apply_leaky_relu_(layer(downsample_2x(levels[-1]))))
        return PaintingContent(4 * torch.cat([mean, std - 0.5], 1).flatten(1), normalized, levels)

    def decode(self, content: PaintingContent, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        embedding = self.mapping(torch.cat([styles, content.statistics.expand(len(styles), -1)], 1))
        noise = self._make_noise_source(styles, origin)
        features = self._run_stages(content.levels, embedding, noise)
        return self._run_output_layer(features, content.normalized, 0.3 * noise.sample_like(features, -1, 0), embedding)

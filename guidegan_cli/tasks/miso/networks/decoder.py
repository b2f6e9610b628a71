"""The style-modulated decoder that the `painting` and `semantic` generators share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from guidegan_cli.nn.layers import (
    KernelLinear,
    apply_leaky_relu_,
    make_conv2d,
    make_padded_conv2d,
    normalize_channels,
    upsample_2x,
)
from guidegan_cli.nn.noise import NoiseSource, Origin, compute_noise_pattern
from guidegan_cli.ops.color import mix_channels
from guidegan_cli.tasks.miso.networks.base import StyleGenerator

NOISE_CHANNELS = 4
UPSAMPLED_CHANNELS = 12
OUTPUT_CHANNELS = UPSAMPLED_CHANNELS + 4  # At full resolution, the input's three channels and noise are appended.


def make_mapping_network(in_features: int, embedding_dim: int) -> nn.Module:
    return nn.Sequential(
        KernelLinear(in_features, embedding_dim), nn.SiLU(), KernelLinear(embedding_dim, embedding_dim), nn.SiLU()
    )


class DecoderStage(nn.Module):
    """Noise, residual convolutions whose gain and bias the style sets, and 2× upsampling."""

    def __init__(self, channels: int, out_channels: int, embedding_dim: int, level: int, layer_count: int) -> None:
        super().__init__()
        self.level = level
        self.layers = nn.ModuleList(make_padded_conv2d(channels, channels) for _ in range(layer_count))
        self.modulation = KernelLinear(embedding_dim, (2 * len(self.layers) + 1) * channels, gain=0.3)
        self.noise_projection = nn.Parameter(0.3 * torch.randn(channels, NOISE_CHANNELS))
        self.projection = make_conv2d(channels, out_channels, 1, gain=0.5)

    def forward(self, features: Tensor, embedding: Tensor, noise: NoiseSource) -> Tensor:
        modulation = self.modulation(embedding).unflatten(1, (2 * len(self.layers) + 1, -1))[..., None, None]
        noise_gain, *gains_and_biases = modulation.unbind(1)
        noise_maps = noise.sample_like(features, self.level, self.level, NOISE_CHANNELS)
        features = features + mix_channels(noise_maps, noise_gain[..., 0] * self.noise_projection)
        for layer, gain, bias in zip(self.layers, gains_and_biases[::2], gains_and_biases[1::2], strict=True):
            hidden = normalize_channels(layer(features)) if self.level else layer(features)
            features = features + apply_leaky_relu_(torch.addcmul(bias, hidden, gain + 0.7))
        return upsample_2x(self.projection(features)).to(features.dtype)


class ModulatedGenerator[Content](StyleGenerator[Content]):
    """Decodes features at 1/2 to 1/16 resolution. A subclass supplies them, and the style's embedding.

    At inference the noise depends on the position alone, so textures stay in place while styles are interpolated.
    """

    size_multiple = 16

    def _add_stages(self, channels: Sequence[int], layer_counts: Sequence[int], embedding_dim: int) -> None:
        """`channels` are those of the result at full resolution, and then of each level from the finest."""
        self.stages = nn.ModuleList(
            DecoderStage(coarse, fine, embedding_dim, level, layer_counts[level])
            for level, (fine, coarse) in enumerate(pairwise(channels))
        )

    def _add_output_layer(self, out_channels: int, embedding_dim: int, gain: float) -> None:
        self.output_conv = make_padded_conv2d(OUTPUT_CHANNELS, OUTPUT_CHANNELS)
        self.output_modulation = KernelLinear(embedding_dim, 2 * OUTPUT_CHANNELS, gain=0.3)
        self.modulated_to_rgb = KernelLinear(embedding_dim, out_channels * (OUTPUT_CHANNELS + 1), gain)

    def _make_noise_source(self, styles: Tensor, origin: Origin) -> NoiseSource:
        return NoiseSource(None if self.training else compute_noise_pattern(styles.new_zeros(1, 1)), origin)

    def _run_stages(self, levels: list[Tensor], embedding: Tensor, noise: NoiseSource) -> Tensor:
        features = levels[-1].expand(len(embedding), -1, -1, -1)
        for level in reversed(range(len(self.stages))):
            features = self.stages[level](features, embedding, noise)
            features = features + levels[level - 1] if level else features
        return features

    def _run_output_layer(self, features: Tensor, pixels: Tensor, noise_map: Tensor, embedding: Tensor) -> Tensor:
        parts = features, pixels.expand(len(embedding), -1, -1, -1), noise_map
        features = torch.cat([part.permute(0, 2, 3, 1).to(features.dtype) for part in parts], 3).permute(0, 3, 1, 2)
        gain, bias = self.output_modulation(embedding)[..., None, None].chunk(2, 1)
        features = apply_leaky_relu_(torch.addcmul(bias, self.output_conv(features), gain + 0.7))
        to_rgb = 0.25 * self.modulated_to_rgb(embedding).unflatten(1, (-1, OUTPUT_CHANNELS + 1))
        return mix_channels(features, to_rgb[..., :-1].contiguous()).float() + to_rgb[..., -1, None, None]

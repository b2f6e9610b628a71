"""The `semantic` generator: it finds objects with a frozen backbone, and adds a residual to the gated input."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.layers import apply_leaky_relu_, make_conv2d, make_padded_conv2d, scale_channels
from guidegan_cli.nn.noise import Origin
from guidegan_cli.nn.oriented_noise import OrientedNoise
from guidegan_cli.tasks.miso.networks.decoder import UPSAMPLED_CHANNELS, ModulatedGenerator, make_mapping_network

CHANNELS = (24, 64, 96, 128)  # at 1/2, 1/4, 1/8 and 1/16 resolution
LAYER_COUNTS = (1, 2, 2, 2)
EMBEDDING_DIM = 128

type FeatureExtractor = Callable[[Tensor], list[Tensor]]


class SemanticContent(NamedTuple):
    images: Tensor
    levels: list[Tensor]  # from the finest


class SemanticGenerator(ModulatedGenerator[SemanticContent]):
    """It starts near the identity, and uses no statistic of the whole image.

    Args:
        extract_features: The model's `ResNetBackbone.forward`. It is not a submodule, since all networks share it.
    """

    receptive_radius = 192

    def __init__(self, extract_features: FeatureExtractor, style_dim: int, width: float = 1) -> None:
        super().__init__()
        *channels, embedding_dim = scale_channels([*CHANNELS, EMBEDDING_DIM], width)
        self.extract_features = extract_features
        self.mapping = make_mapping_network(style_dim, embedding_dim)
        self.stem = make_padded_conv2d(3, channels[0], 4, 2)
        shapes = zip(ResNetBackbone.channels, channels[1:], strict=True)
        self.projections = nn.ModuleList(make_conv2d(inputs + 3, outputs, 1, gain=0.6) for inputs, outputs in shapes)
        self.oriented_noise = OrientedNoise()
        self._add_stages([UPSAMPLED_CHANNELS + OrientedNoise.channel_count, *channels], LAYER_COUNTS, embedding_dim)
        self._add_output_layer(4, embedding_dim, gain=0.05)

    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        return self

    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> SemanticContent:
        images = images.contiguous(memory_format=torch.channels_last)
        return self.encode_features(images, self.extract_features(images))

    def encode_features(self, images: Tensor, features: list[Tensor]) -> SemanticContent:
        """Return `encode(images)`, given the backbone's features of `images`."""
        levels = [apply_leaky_relu_(self.stem(2 * images))]
        colors = 3 * F.avg_pool2d(images, 2)  # The backbone's deep features say little about color.
        for projection, level in zip(self.projections, features, strict=True):
            colors = F.avg_pool2d(colors, 2)
            levels.append(projection(torch.cat([level, colors], 1)))
        return SemanticContent(images, levels)

    def decode(self, content: SemanticContent, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        embedding, noise = self.mapping(styles), self._make_noise_source(styles, origin)
        features = self._run_stages(content.levels, embedding, noise)
        features, logits = features.split([UPSAMPLED_CHANNELS, OrientedNoise.channel_count], 1)
        # Positive weights: with either sign, the gradient of a pattern's energy would vanish at zero.
        pattern = self.oriented_noise(F.softplus(2 * logits - 2) / 2, origin)
        noise_map = pattern + 0.1 * noise.sample_like(features, -1, 0)
        residual, gate = self._run_output_layer(features, 2 * content.images, noise_map, embedding).split([3, 1], 1)
        return content.images * (1 - gate) + residual + 0.3 * pattern

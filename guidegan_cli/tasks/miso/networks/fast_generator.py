"""The `color` generator: a small U-Net that the style modulates, over a color affine of the input."""

import copy
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.devices import move_constant
from guidegan_cli.nn.layers import (
    PaddingMode,
    apply_leaky_relu_,
    downsample_2x,
    make_conv2d,
    scale_channels,
    upsample_2x,
)
from guidegan_cli.nn.noise import NoiseSource, Origin, compute_noise_pattern
from guidegan_cli.ops.color import RGB_TO_OPPONENT, mix_channels
from guidegan_cli.tasks.miso.networks.base import StyleGenerator
from guidegan_cli.tasks.miso.networks.statistics import VarMean, compute_joint_var_mean, compute_var_mean

CHANNELS = (16, 48, 80, 112)  # at 1/2, 1/4, 1/8 and 1/16 resolution
EMBEDDING_DIM = 64
VARIANCE_FLOOR = torch.tensor([0.03, 0.01, 0.01])[:, None, None]  # keeps a flat image's noise from being amplified
OUTPUT_SPLIT = (3, 1, 4)  # color, the gate of the input's detail, and the features of the high-frequency residual


class FastContent(NamedTuple):
    colors: Tensor  # (N, 3, H / 4, W / 4): the normalized input, in the opponent space
    detail: Tensor  # (N, 1, H, W): the brightness that `colors` lacks
    levels: list[Tensor]  # the encoder's features, from the finest


class ModulatedResidualBlock(nn.Module):
    """A residual block in which the style sets each channel's gain and bias, and noise seeds the texture."""

    def __init__(self, channels: int, level: int, noise_layer: int, has_noise: bool) -> None:
        super().__init__()
        self.level, self.noise_layer, self.has_noise = level, noise_layer, has_noise
        self.conv1 = make_conv2d(channels, channels, padding_mode=_get_padding_mode(level))
        self.conv2 = make_conv2d(channels, channels, 3 if level else 1, gain=0.3, padding_mode=_get_padding_mode(level))
        self.modulation = nn.Linear(EMBEDDING_DIM, 2 * channels)
        self.modulation.weight.data *= 0.5
        # A block without noise stores zeros, so that `init` works between models with different `noisy_levels`.
        noise_gain = torch.randn(channels, 1, 1) * 0.05
        self.noise_gain = nn.Parameter(noise_gain) if has_noise else nn.Buffer(torch.zeros_like(noise_gain))

    def forward(self, features: Tensor, embedding: Tensor, noise: NoiseSource) -> Tensor:
        gain, bias = self.modulation(embedding)[:, :, None, None].chunk(2, 1)
        hidden = torch.addcmul(bias, self.conv1(features), 1 + gain)
        if self.has_noise:
            hidden.addcmul_(self.noise_gain, noise.sample_like(features, self.level, self.noise_layer))
        return self.conv2(apply_leaky_relu_(hidden)).add_(features)


class FastGenerator(StyleGenerator[FastContent]):
    """No layer normalizes over the image, so a style has the same effect at every size. The output is unbounded."""

    size_multiple = 16
    receptive_radius = 128
    fixed_statistics: VarMean | None = None

    def __init__(self, style_dim: int, width: float = 1, noisy_levels: int = 4) -> None:
        super().__init__()
        channels = scale_channels(CHANNELS, width)
        self.mapping = nn.Linear(style_dim, EMBEDDING_DIM)
        self.down = nn.ModuleList(
            make_conv2d(in_channels, out_channels, padding_mode=_get_padding_mode(level))
            for level, (in_channels, out_channels) in enumerate(pairwise([3, *channels]))
        )
        self.middle = nn.ModuleList(ModulatedResidualBlock(channels[3], 3, layer, noisy_levels > 3) for layer in (3, 4))
        self.up = nn.ModuleList(make_conv2d(coarse, fine, 1, gain=0.7) for fine, coarse in pairwise(channels))
        self.blocks = nn.ModuleList(
            ModulatedResidualBlock(channels[level], level, level, noisy_levels > level) for level in range(3)
        )
        self.color_affine = nn.Linear(EMBEDDING_DIM, 3 * 4)
        self.modulated_to_rgb = nn.Linear(EMBEDDING_DIM, 3 * channels[0])
        self.output_conv = make_conv2d(channels[0], sum(OUTPUT_SPLIT), gain=0.1)
        self.residual_conv = make_conv2d(OUTPUT_SPLIT[-1], 1, gain=0.5)
        self._initialize_near_identity()

    @torch.no_grad()
    def initialize_from_data(self, target_images: Tensor) -> None:
        """Start from the target domain's mean color."""
        self.color_affine.bias[3::4] = target_images.mean((0, 2, 3))

    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        generator, colors = copy.copy(self), (mix_channels(image, RGB_TO_OPPONENT) for image in images)
        generator.fixed_statistics = compute_joint_var_mean(colors, style.device)
        return generator

    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> FastContent:
        return self.encode_normalized(self.normalize(images))

    def decode(self, content: FastContent, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        embedding, noise = self.embed_styles(styles, origin)
        bottleneck = self.run_bottleneck(content, embedding, noise)
        low_frequency, high_frequency = self.run_decoder(content, bottleneck, embedding, noise)
        return upsample_2x(low_frequency).add_(high_frequency)

    def normalize(self, images: Tensor) -> Tensor:
        """Remove the input's mean and contrast in the opponent space, so that the palette comes from the style."""
        colors = mix_channels(images, RGB_TO_OPPONENT)
        variance, mean = self.fixed_statistics or compute_var_mean(colors)
        return (colors - mean) * (variance + move_constant(VARIANCE_FLOOR, images.device)).rsqrt()

    def encode_normalized(self, normalized: Tensor) -> FastContent:
        half = F.avg_pool2d(normalized, 2)
        quarter = downsample_2x(half)
        detail = normalized[:, :1] - upsample_2x(upsample_2x(quarter[:, :1]))
        levels = [apply_leaky_relu_(self.down[0](half))]
        for layer in list(self.down)[1:]:
            levels.append(apply_leaky_relu_(layer(downsample_2x(levels[-1]))))
        return FastContent(quarter, detail, levels)

    def embed_styles(self, styles: Tensor, origin: Origin) -> tuple[Tensor, NoiseSource]:
        pattern = None if self.training else compute_noise_pattern(styles)
        return apply_leaky_relu_(self.mapping(styles)), NoiseSource(pattern, origin)

    def run_bottleneck(self, content: FastContent, embedding: Tensor, noise: NoiseSource) -> Tensor:
        features = content.levels[-1].expand(len(embedding), -1, -1, -1)
        for block in self.middle:
            features = block(features, embedding, noise)
        return features

    def run_decoder(
        self, content: FastContent, features: Tensor, embedding: Tensor, noise: NoiseSource
    ) -> tuple[Tensor, Tensor]:
        """Return the output's color, (N, 3, H / 2, W / 2), and its high-frequency brightness, (N, 1, H, W)."""
        batch_size = len(embedding)
        for level in (2, 1, 0):
            features = upsample_2x(self.up[level](features)).add_(content.levels[level])
            features = self.blocks[level](features, embedding, noise)
        affine = self.color_affine(embedding).view(batch_size, 3, 4)
        colors = (
            mix_channels(content.colors.expand(batch_size, -1, -1, -1), affine[..., :3]) + affine[..., 3, None, None]
        )
        to_rgb = 0.1 * self.modulated_to_rgb(embedding).view(batch_size, 3, -1)
        low_frequency = upsample_2x(colors) + mix_channels(features, to_rgb)
        color, detail_gate, residual = self.output_conv(features).split(OUTPUT_SPLIT, 1)
        # Not a pixel shuffle, which learns scan lines that are too fine for the discriminators to notice.
        residual = self.residual_conv(
            apply_leaky_relu_(upsample_2x(residual.contiguous(memory_format=torch.channels_last)))
        )
        high_frequency = torch.addcmul(0.2 * residual, upsample_2x(0.6 * detail_gate.sigmoid()), content.detail)
        return low_frequency.add_(color, alpha=0.25), high_frequency

    @torch.no_grad()
    def _initialize_near_identity(self) -> None:
        self.mapping.weight *= 2
        self.color_affine.weight *= 0.1
        opponent_to_rgb = RGB_TO_OPPONENT.inverse() * torch.tensor([0.4, 0.12, 0.08])
        self.color_affine.bias.copy_(F.pad(opponent_to_rgb, (0, 1)).flatten())
        self.modulated_to_rgb.weight *= 0.2
        self.modulated_to_rgb.bias.zero_()


def _get_padding_mode(level: int) -> PaddingMode:
    # At coarse levels every pixel of a crop is near a border. With zeros, a large image's interior would be unseen.
    return "replicate" if level >= 2 else "zeros"

"""MISO's networks as its supplement specifies them, at `width` 1."""

import copy
from collections.abc import Iterable
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from guidegan_cli.nn.layers import LEAKY_RELU_SLOPE, scale_channels
from guidegan_cli.nn.noise import Origin
from guidegan_cli.tasks.miso.networks.base import StyleGenerator


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        conv1, conv2 = (nn.Conv2d(channels, channels, 3, 1, 1) for _ in range(2))
        self.path = nn.Sequential(_add_norm_relu(conv1), conv2, nn.InstanceNorm2d(channels, affine=True))

    def forward(self, features: Tensor) -> Tensor:
        return features + self.path(features)


class PaperGenerator(StyleGenerator[Tensor]):
    """Table 2. Its last row would double the size that it states, so that layer is 7×7 with stride 1."""

    size_multiple = 4

    def __init__(self, style_dim: int, width: float = 1) -> None:
        super().__init__()
        full, half, quarter = scale_channels((96, 192, 384), width)  # by resolution
        self.bytes_per_pixel = 4 * (4 * full + 2 * style_dim)
        self.layers = nn.Sequential(
            # Instance norm subtracts the constant z again, so only this layer's zero padding lets it through.
            _add_norm_relu(nn.Conv2d(3 + style_dim, full, 7, 1, 3)),
            _add_norm_relu(nn.Conv2d(full, half, 4, 2, 1)),
            _add_norm_relu(nn.Conv2d(half, quarter, 4, 2, 1)),
            *(ResidualBlock(quarter) for _ in range(3)),
            _add_norm_relu(nn.ConvTranspose2d(quarter, half, 4, 2, 1)),
            _add_norm_relu(nn.ConvTranspose2d(half, full, 4, 2, 1)),
            nn.ConvTranspose2d(full, 3, 7, 1, 3),
            nn.Tanh(),
        )

    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> Tensor:
        return images

    def decode(self, content: Tensor, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        images = content.expand(len(styles), -1, -1, -1)
        style_planes = styles[:, :, None, None].expand(-1, -1, *images.shape[2:])
        return self.layers(torch.cat([images, style_planes], 1))

    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        generator = copy.deepcopy(self)
        for name, norm in self.named_modules():
            if isinstance(norm, nn.InstanceNorm2d):
                # On one image, batch norm is instance norm, and it also accumulates the statistics.
                batch_norm = nn.BatchNorm2d(norm.num_features, momentum=None, device=style.device)
                batch_norm.weight, batch_norm.bias = norm.weight, norm.bias
                generator.set_submodule(name, batch_norm)
        for image in images:
            generator(image, style)
        return generator.eval()


class EncoderBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.path = nn.Sequential(
            nn.InstanceNorm2d(in_channels),
            nn.LeakyReLU(LEAKY_RELU_SLOPE),
            nn.Conv2d(in_channels, in_channels, 3, 1, 1),
            nn.InstanceNorm2d(in_channels),
            nn.LeakyReLU(LEAKY_RELU_SLOPE),
            nn.Conv2d(in_channels, out_channels, 3, 1, 1),
            nn.AvgPool2d(2),
        )
        self.shortcut = nn.Sequential(nn.AvgPool2d(2), nn.Conv2d(in_channels, out_channels, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.path(features) + self.shortcut(features)


class PaperEncoder(nn.Module):
    """BicycleGAN's residual style encoder, which maps (N, 3, H, W) in [-1, 1] to μ and log σ², each (N, style_dim)."""

    def __init__(self, style_dim: int, width: float = 1) -> None:
        super().__init__()
        channels = scale_channels((64, 128, 192, 256), width)
        self.layers = nn.Sequential(
            nn.Conv2d(3, channels[0], 4, 2, 1),
            *(EncoderBlock(*pair) for pair in pairwise(channels)),
            nn.LeakyReLU(LEAKY_RELU_SLOPE),
        )
        self.mean = nn.Linear(channels[-1], style_dim)
        self.log_variance = nn.Linear(channels[-1], style_dim)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.layers(images).mean((2, 3))
        return self.mean(features).float(), self.log_variance(features).float()


def make_patch_discriminator(level_count: int, width: float = 1) -> nn.Sequential:
    """Return Table 1's network, with 5 or 4 levels, which maps (N, 3, H, W) to logits at 1 / 2^level_count size."""
    channels = [3, *scale_channels((64, 128, 256, 512, 1024)[:level_count], width)]
    blocks = (
        nn.Sequential(spectral_norm(nn.Conv2d(*pair, 4, 2, 1)), nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))
        for pair in pairwise(channels)
    )
    return nn.Sequential(*blocks, nn.Conv2d(channels[-1], 1, 3, 1, 1))


def _add_norm_relu(conv: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.InstanceNorm2d(conv.out_channels, affine=True), nn.ReLU(inplace=True))

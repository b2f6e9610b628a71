"""The layers of the bFT authors' ResNet, U-Net and PatchGAN, independent of how a guide conditions them.

Each level starts with an activation and ends with a convolution, after which comes a normalization or a transform.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

from torch import Tensor, nn

from guidegan_cli.nn.layers import LEAKY_RELU_SLOPE, scale_channels

RESIDUAL_BLOCK_COUNT = 9
INITIAL_STD = 0.02


def initialize_weights(network: nn.Module) -> None:
    for name, parameter in network.named_parameters():
        nn.init.normal_(parameter, std=INITIAL_STD if name.endswith("weight") else 0)


class GeneratorLayout(ABC):
    """A factory for the layers of one generator architecture.

    Attributes:
        base_channels: Each level's channel count at width 1, from the finest.
        first_normalized_level: The first encoder level that is normalized.
        has_skips: Whether the decoder takes skip connections.
        size_multiple: The number that must divide both sides of the input.
    """

    base_channels: tuple[int, ...]
    first_normalized_level: int
    has_skips: bool
    size_multiple: int

    def __init__(self, width: float) -> None:
        self.width, self.channels = width, scale_channels(self.base_channels, width)

    @abstractmethod
    def make_encoder(self, in_channels: int) -> list[nn.Module]:
        """Return each level's layer, from the finest."""

    @abstractmethod
    def make_trunk(self) -> nn.Module:
        """Return the layers between the encoder and the decoder, which keep the coarsest level's shape."""

    @abstractmethod
    def make_decoder(self, has_skips: bool) -> list[nn.Module]:
        """Return the layer from each level to the next finer one, from the coarsest."""

    @abstractmethod
    def make_head(self, out_channels: int) -> nn.Module:
        """Return the layers from the finest level to the output, in [-1, 1]."""


class ResNetLayout(GeneratorLayout):
    base_channels, first_normalized_level, has_skips = (64, 128, 256, 512), 0, False
    size_multiple = 16  # three downsamplings, with two pixels left for the statistics

    def make_encoder(self, in_channels: int) -> list[nn.Module]:
        downsamples = (nn.Sequential(nn.ReLU(), nn.Conv2d(*pair, 3, 2, 1)) for pair in pairwise(self.channels))
        return [_make_reflection_conv(in_channels, self.channels[0], 7), *downsamples]

    def make_trunk(self) -> nn.Module:
        return nn.Sequential(nn.ReLU(), *(_ResNetBlock(self.channels[-1]) for _ in range(RESIDUAL_BLOCK_COUNT)))

    def make_decoder(self, has_skips: bool) -> list[nn.Module]:
        first, *others = (nn.ConvTranspose2d(*pair, 3, 2, 1, 1) for pair in pairwise(reversed(self.channels)))
        return [first, *(nn.Sequential(nn.ReLU(), layer) for layer in others)]

    def make_head(self, out_channels: int) -> nn.Module:
        return nn.Sequential(nn.ReLU(), _make_reflection_conv(self.channels[0], out_channels, 7), nn.Tanh())


class UNetLayout(GeneratorLayout):
    """Seven downsamplings, the last of which is in the trunk."""

    base_channels, first_normalized_level, has_skips = (64, 128, 256, 512, 512, 512), 1, True
    size_multiple = 128

    def make_encoder(self, in_channels: int) -> list[nn.Module]:
        stem = nn.Conv2d(in_channels, self.channels[0], 4, 2, 1)
        return [stem, *(_make_down_layer(*pair) for pair in pairwise(self.channels))]

    def make_trunk(self) -> nn.Module:
        channels = self.channels[-1]
        down, up = _make_down_layer(channels, channels), _make_up_layer(channels, channels)
        return nn.Sequential(down, up, nn.InstanceNorm2d(channels))

    def make_decoder(self, has_skips: bool) -> list[nn.Module]:
        return [_make_up_layer(coarse * (1 + has_skips), fine) for coarse, fine in pairwise(reversed(self.channels))]

    def make_head(self, out_channels: int) -> nn.Module:
        return nn.Sequential(_make_up_layer(2 * self.channels[0], out_channels), nn.Tanh())


class PatchDiscriminator(nn.Sequential):
    """PatchGAN: each logit has a receptive field of 70×70 pixels."""

    def __init__(self, in_channels: int, width: float = 1) -> None:
        channels = scale_channels((64, 128, 256, 512), width)
        super().__init__(nn.Conv2d(in_channels, channels[0], 4, 2, 1))
        for (fine, coarse), stride in zip(pairwise(channels), (2, 2, 1), strict=True):
            self.extend([_make_down_layer(fine, coarse, stride), nn.InstanceNorm2d(coarse)])
        self.append(_make_down_layer(channels[-1], 1, stride=1))
        initialize_weights(self)


class _ResNetBlock(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = ((_make_reflection_conv(channels, channels, 3), nn.InstanceNorm2d(channels)) for _ in range(2))
        super().__init__(*first, nn.ReLU(), *second)

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def _make_reflection_conv(in_channels: int, out_channels: int, kernel_size: int) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, padding_mode="reflect")


def _make_down_layer(in_channels: int, out_channels: int, stride: int = 2) -> nn.Module:
    return nn.Sequential(nn.LeakyReLU(LEAKY_RELU_SLOPE), nn.Conv2d(in_channels, out_channels, 4, stride, 1))


def _make_up_layer(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(in_channels, out_channels, 4, 2, 1))

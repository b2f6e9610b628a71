"""The U-Net of the fast guided networks: two encoders joined by bFT, and one decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from guidegan_cli.nn.feature_transform import BidirectionalTransform, SpatialFiLM
from guidegan_cli.nn.layers import make_conv2d


def make_downsample(in_channels: int, out_channels: int) -> nn.Module:
    """Return a layer that halves the resolution."""
    return make_conv2d(in_channels, out_channels, 2, 2, gain=0.7)


def make_upsample(in_channels: int, out_channels: int, gain: float = 0.5) -> nn.Module:
    """Return a layer that doubles the resolution."""
    return nn.Sequential(make_conv2d(in_channels, 4 * out_channels, 1, gain=gain), nn.PixelShuffle(2))


class GatedBlock(nn.Module):
    """A residual block whose update is gated by a sigmoid."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = make_conv2d(channels, channels)
        self.value = make_conv2d(channels, channels, 1, gain=0.3)
        self.gate = make_conv2d(channels, channels, 1, gain=0.3)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.conv(features).relu_()
        return torch.addcmul(features, self.value(hidden), self.gate(hidden).sigmoid_(), value=2)


def make_gated_blocks(channels: int, block_count: int) -> nn.Sequential:
    return nn.Sequential(*(GatedBlock(channels) for _ in range(block_count)))


class _UNetLevel(nn.Module):
    """The encoder and decoder layers of one resolution."""

    def __init__(self, channels: int, guide_channels: int, block_count: int) -> None:
        super().__init__()
        self.input = make_conv2d(channels, channels, gain=0.5)
        self.guide = make_conv2d(guide_channels, guide_channels, gain=0.5)
        self.bft = BidirectionalTransform(SpatialFiLM(channels, guide_channels), SpatialFiLM(guide_channels, channels))
        self.decoder_transform = SpatialFiLM(channels, guide_channels)
        self.blocks = make_gated_blocks(channels, block_count)

    def encode(self, features: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        return self.bft(self.input(features.relu()).add_(features), self.guide(guide.relu()).add_(guide))

    def decode(self, features: Tensor, guide: Tensor) -> Tensor:
        return self.blocks(self.decoder_transform(features, guide))


class GuidedUNet(nn.Module):
    """Maps input and guide features at the first level's resolution to features of the input's shape.

    Each argument has one entry per level, and each level has half the resolution of the one before.
    """

    def __init__(self, channels: Sequence[int], guide_channels: Sequence[int], block_counts: Sequence[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(map(_UNetLevel, channels, guide_channels, block_counts))
        self.input_downsamples = nn.ModuleList(map(make_downsample, channels, channels[1:]))
        self.guide_downsamples = nn.ModuleList(map(make_downsample, guide_channels, guide_channels[1:]))
        self.upsamples = nn.ModuleList(map(make_upsample, channels[1:], channels))

    def forward(self, features: Tensor, guide: Tensor, index: int = 0) -> Tensor:
        level = self.levels[index]
        assert isinstance(level, _UNetLevel)
        features, guide = level.encode(features, guide)
        if index < len(self.upsamples):
            coarse = self(self.input_downsamples[index](features), self.guide_downsamples[index](guide), index + 1)
            features = self.upsamples[index](coarse).add_(features)
        return level.decode(features, guide)

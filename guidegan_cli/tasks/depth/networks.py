"""The fast depth network: two branches from a quarter to a sixteenth of the resolution, and a thin head at half."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.guided_unet import GuidedUNet, make_upsample
from guidegan_cli.nn.layers import make_conv2d, scale_channels

DEPTH_INPUT_CHANNELS, GUIDE_INPUT_CHANNELS, CONTEXT_CHANNELS = 4, 6, 13
HEAD_CHANNELS = 16
DEPTH_CHANNELS, GUIDE_CHANNELS = (48, 64, 96), (32, 48, 48)
BLOCK_COUNTS = (2, 3, 3)  # in the decoder, at each level


class _OutputHead(nn.Module):
    """From half resolution to full: a smooth correction, plus a step whose height and position are predicted apart."""

    def __init__(self, channels: int, depth_channels: int) -> None:
        super().__init__()
        self.gamma, self.beta = make_upsample(depth_channels, channels), make_upsample(depth_channels, channels)
        self.conv = make_conv2d(channels, channels)
        self.step_shape = make_conv2d(channels, 8, gain=0.3)
        self.step_height = make_conv2d(channels, 3, 1, gain=0.05)
        self.shortcut = make_upsample(depth_channels, 4, gain=0.02)

    def forward(self, stem: Tensor, depth: Tensor, level: Tensor, bilateral_residual: Tensor) -> Tensor:
        hidden = torch.addcmul(self.beta(depth), stem, self.gamma(depth).sigmoid_(), value=2)
        hidden = self.conv(hidden.relu_()).relu_()
        (offset, position), heights = self.step_shape(hidden).chunk(2, 1), self.step_height(hidden)
        level, bilateral_residual = F.pixel_unshuffle(level, 2), F.pixel_unshuffle(bilateral_residual, 2)
        step = (
            (2 * position + level).tanh() * heights[:, :1]
            + level * heights[:, 1:2]
            + bilateral_residual * heights[:, 2:]
        )
        return F.pixel_shuffle(0.1 * offset + step + self.shortcut(depth), 2)


class FastDepthNetwork(nn.Module):
    size_multiple = 16
    receptive_radius = 96  # pixels, beyond which nothing has a visible effect

    def __init__(self, width: float = 1) -> None:
        super().__init__()
        (head,), depth_channels, guide_channels = (
            scale_channels(counts, width) for counts in ([HEAD_CHANNELS], DEPTH_CHANNELS, GUIDE_CHANNELS)
        )
        self.stem = make_conv2d(DEPTH_INPUT_CHANNELS + GUIDE_INPUT_CHANNELS, head, 4, 2)
        self.guide_in = make_conv2d(head, guide_channels[0], 4, 2)
        self.depth_in = make_conv2d(DEPTH_INPUT_CHANNELS, depth_channels[0], 4, 4, gain=0.7)
        self.context_in = make_conv2d(CONTEXT_CHANNELS, depth_channels[0], 1, gain=0.7)
        self.unet = GuidedUNet(depth_channels, guide_channels, BLOCK_COUNTS)
        self.head = _OutputHead(head, depth_channels[0])

    def forward(self, detail: Tensor, context: Tensor) -> Tensor:
        """Return a correction, (N, 1, H, W), from `detail` (depth's channels first) and quarter-size `context`."""
        stem = self.stem(detail)
        depth = self.depth_in(detail[:, :DEPTH_INPUT_CHANNELS]).add_(self.context_in(context))
        depth = self.unet(depth, self.guide_in(stem.relu()))
        return self.head(stem, depth, level=detail[:, :1], bilateral_residual=detail[:, 1:2]).float()

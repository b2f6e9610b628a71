"""pix2pix's U-Net, as its paper's appendix gives it."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from guidegan_cli.nn.guided_layouts import INITIAL_STD
from guidegan_cli.nn.layers import LEAKY_RELU_SLOPE, scale_channels

CHANNELS = (64, 128, 256, 512, 512, 512, 512, 512)
DROPOUT_LEVELS = (4, 5, 6)


class PaperPairGenerator(nn.Module):
    """At the paper's batch size of one, its batch normalization is this instance normalization."""

    def __init__(self, in_channels: int, out_channels: int, width: float) -> None:
        super().__init__()
        channels, last = scale_channels(CHANNELS, width), len(CHANNELS) - 1
        self.down = nn.ModuleList([nn.Conv2d(in_channels, channels[0], 4, 2, 1, bias=False)])
        self.up = nn.ModuleList(
            [nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(2 * channels[0], out_channels, 4, 2, 1), nn.Tanh())]
        )
        for level, (fine, coarse) in enumerate(pairwise(channels), 1):
            norm = nn.InstanceNorm2d(coarse, affine=True) if level < last else nn.Identity()
            down = nn.Conv2d(fine, coarse, 4, 2, 1, bias=False)
            up = nn.ConvTranspose2d(coarse * (1 + (level < last)), fine, 4, 2, 1, bias=False)
            dropout = nn.Dropout(0.5) if level in DROPOUT_LEVELS else nn.Identity()
            self.down.append(nn.Sequential(nn.LeakyReLU(LEAKY_RELU_SLOPE), down, norm))
            self.up.append(nn.Sequential(nn.ReLU(), up, nn.InstanceNorm2d(fine, affine=True), dropout))
        for parameter in self.parameters():
            if parameter.dim() == 4:
                nn.init.normal_(parameter, std=INITIAL_STD)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for layer in self.down:
            skips.append(features := layer(features))
        for layer, skip in zip(reversed(self.up), reversed(skips), strict=True):
            features = layer(skip if skip is skips[-1] else torch.cat([skip, features], 1))
        return features

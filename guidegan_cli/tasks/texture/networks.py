"""The fast texture network. It does not generate the fabric: it predicts where the fabric goes, and its shading."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.guided_unet import GuidedUNet, make_upsample
from guidegan_cli.nn.layers import make_conv2d, scale_channels

GUIDE_INPUT_CHANNELS = 6  # the patches' mean colors, and their tiled pattern minus those
HEAD_CHANNELS = 16
SKETCH_CHANNELS, GUIDE_CHANNELS, BLOCK_COUNTS = (40, 64, 96, 96), (24, 32, 48, 48), (2, 2, 2, 2)


class FastTextureNetwork(nn.Module):
    def __init__(self, width: float = 1) -> None:
        super().__init__()
        (head,), sketch_channels, guide_channels = (
            scale_channels(each, width) for each in ([HEAD_CHANNELS], SKETCH_CHANNELS, GUIDE_CHANNELS)
        )
        self.stem = make_conv2d(4, head, gain=2)
        self.sketch_in = make_conv2d(head, sketch_channels[0], 4, 2)
        self.guide_in = make_conv2d(GUIDE_INPUT_CHANNELS, guide_channels[0], 4, 4, gain=1.5)
        self.unet = GuidedUNet(sketch_channels, guide_channels, BLOCK_COUNTS)
        self.gamma, self.beta = make_upsample(sketch_channels[0], head), make_upsample(sketch_channels[0], head)
        self.conv = make_conv2d(head, head)
        self.output_conv = make_conv2d(head, 4 * 5, gain=0.1)

    def forward(self, stroke_map: Tensor, guide: Tensor) -> Tensor:
        """Return (N, 3, H, W), nominally in [-1, 1], from a stroke map in [0, 1] and a guide. 32 divides the sides.

        The guide's sides may be a multiple of the stroke map's. The output then has the guide's size and detail.
        """
        scale = guide.shape[2] // stroke_map.shape[2]
        stem = self.stem(F.pixel_unshuffle(stroke_map, 2).contiguous(memory_format=torch.channels_last))
        coarse = self.unet(
            self.sketch_in(stem.relu()), self.guide_in(F.avg_pool2d(guide, scale) if scale > 1 else guide)
        )
        hidden = torch.addcmul(self.beta(coarse), stem, self.gamma(coarse).sigmoid_(), value=2)
        # Arithmetic on so few channels is several times as fast with each in a plane of its own.
        outputs = F.pixel_shuffle(self.output_conv(self.conv(hidden.relu_()).relu_()).contiguous(), 2).float()
        layers = torch.cat([outputs[:, :3], outputs[:, 3:].sigmoid()], 1)
        if scale > 1:
            layers = F.interpolate(layers, scale_factor=scale, mode="bicubic")
        (color, shading, pattern_gate), (means, pattern) = layers.split([3, 1, 1], 1), guide.contiguous().split(3, 1)
        fabric = torch.addcmul(means + 1, pattern_gate, pattern)  # relative to black
        return torch.addcmul(color - 0.5, shading, fabric, value=2)

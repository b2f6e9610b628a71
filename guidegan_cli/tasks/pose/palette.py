"""Generating in the input's own colors, so that the network need only learn where each of them goes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.guided_unet import make_upsample
from guidegan_cli.nn.layers import make_conv2d

COLOR_COUNT = 12  # the background's, and the person's from top to bottom
BAND_RANGE, BAND_WIDTH = 1.9, 0.4  # in standard deviations of the foreground's height
MAX_ATTENTION_LOGIT = 5
FOREGROUND_CONTRAST = 0.25  # the difference from the background at which a pixel is certainly foreground


class PaletteExtractor(nn.Module):
    """Each color is a mean over the foreground, weighted by a horizontal band and by learned attention.

    With learned attention alone, all the colors soon become the background's, and never recover.
    """

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.upsamples = nn.ModuleList(map(make_upsample, channels[1:], channels))
        first, last = make_conv2d(channels[0], channels[0], 1), make_conv2d(channels[0], COLOR_COUNT - 1, 1)
        self.attention_logits = nn.Sequential(nn.ReLU(), first, nn.ReLU(), last)

    def forward(self, image: Tensor, levels: list[Tensor]) -> Tensor:
        """Return (N, COLOR_COUNT, 3), given the image's features from a quarter of its size down."""
        features = levels[-1]
        for layer, finer in zip(reversed(self.upsamples), reversed(levels[:-1]), strict=True):
            features = layer(features).add_(finer)
        pixels = F.avg_pool2d(image[..., 1:, 1:], 2, 4)  # each cell's center, since its mean would blur thin parts
        border = torch.cat([pixels[..., 0, :], pixels[..., -1, :], pixels[..., 0], pixels[..., -1]], 2)
        background = border.sort(2).values[..., border.shape[2] // 2 - 1]  # the median, which ONNX lacks
        foreground = ((pixels - background[..., None, None]).abs().amax(1, keepdim=True) / FOREGROUND_CONTRAST).clamp(
            0.02, 1.0
        ) ** 4
        logits = (
            MAX_ATTENTION_LOGIT * (self.attention_logits(features).float() / MAX_ATTENTION_LOGIT).tanh()
            + foreground.log()
            + _compute_band_logits(foreground)
        )
        return torch.cat([background[:, None], logits.flatten(2).softmax(2) @ pixels.flatten(2).mT], 1)


def _compute_band_logits(foreground: Tensor) -> Tensor:
    """Return logits, (N, COLOR_COUNT − 1, H, 1), that peak at even steps down a foreground mask, (N, 1, H, W)."""
    mass = foreground.sum(3, keepdim=True) / foreground.sum((2, 3), keepdim=True)
    rows = torch.arange(mass.shape[2], device=mass.device)[:, None]
    offsets = rows - (mass * rows).sum(2, keepdim=True)
    heights = offsets * ((mass * offsets.square()).sum(2, keepdim=True) + 1).rsqrt()
    centers = torch.linspace(-BAND_RANGE, BAND_RANGE, COLOR_COUNT - 1, device=mass.device)[:, None, None]
    return -((heights - centers) / BAND_WIDTH).square() / 2


def mix_palette(amplitudes: Tensor, palette: Tensor) -> Tensor:
    """Mix (N, COLOR_COUNT, 3) by (N, 4 · COLOR_COUNT, H, W) into (N, 12, H, W), the input of a pixel shuffle.

    The weights are the amplitudes' squares: a softmax over so few channels at every pixel is far slower.
    """
    weights = amplitudes.permute(0, 2, 3, 1).reshape(len(amplitudes), -1, COLOR_COUNT)
    sums = (weights * weights) @ F.pad(palette, [0, 1], value=1)
    colors = (sums[..., :3] / (sums[..., 3:] + 1e-3)).reshape(len(amplitudes), *amplitudes.shape[2:], 4, 3)
    return colors.mT.flatten(3).permute(0, 3, 1, 2)

"""The completion network: a bFT U-Net that selects among plane fits, and predicts the affinities of propagation."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.guided_unet import GuidedUNet, make_upsample
from guidegan_cli.nn.layers import make_conv2d, scale_channels
from guidegan_cli.tasks.depth.completion.input_features import (
    CANDIDATE_COUNT,
    CELL_CHANNELS,
    PIXEL_CHANNELS,
    CompletionFeatures,
    compute_subpixel_changes,
)
from guidegan_cli.tasks.depth.completion.plane_fits import BANDWIDTHS, CELL_SIZE
from guidegan_cli.tasks.depth.completion.propagation import NEIGHBOR_COUNT, compute_neighbor_differences, propagate

GUIDE_STEM_CHANNELS, DEPTH_STEM_CHANNELS, HEAD_CHANNELS = 16, 24, 24
DEPTH_CHANNELS, GUIDE_CHANNELS = (48, 64, 96, 128), (32, 48, 48, 64)  # from 1/4 to 1/32 resolution
BLOCK_COUNTS = (2, 2, 2, 2)
DILATIONS = (8, 4, 2, 1, 2, 1)  # in cells


class _HeadOutputs[T](NamedTuple):
    """The groups of the last layer's channels."""

    candidate_logits: T
    slope_logits: T
    residual: T
    anchor_logit: T
    neighbor_logits: T
    subpixel_logits: T
    subpixel_residual: T
    measurement_logits: T
    log_uncertainty: T


HEAD_SIZES = _HeadOutputs(CANDIDATE_COUNT, len(BANDWIDTHS) + 1, 2, 1, NEIGHBOR_COUNT * len(DILATIONS), 8, 4, 4, 1)
HEAD_BIASES = _HeadOutputs(0, 0, 0, 2, -1, -1, 0, 2, -1)


class CompletionNetwork(nn.Module):
    size_multiple = 32

    def __init__(self, width: float = 1) -> None:
        super().__init__()
        (guide_stem, depth_stem, head), depth_channels, guide_channels = (
            scale_channels(counts, width)
            for counts in ((GUIDE_STEM_CHANNELS, DEPTH_STEM_CHANNELS, HEAD_CHANNELS), DEPTH_CHANNELS, GUIDE_CHANNELS)
        )
        self.guide_stem = make_conv2d(3, guide_stem, 4, 2, gain=2)
        self.pixel_stem = make_conv2d(PIXEL_CHANNELS, depth_stem, 4, 2, gain=0.7)
        self.cell_stem = make_conv2d(CELL_CHANNELS, depth_stem, 1)
        self.guide_in = make_conv2d(guide_stem, guide_channels[0], 4, 2)
        self.depth_in = make_conv2d(depth_stem, depth_channels[0], 4, 2)
        self.unet = GuidedUNet(depth_channels, guide_channels, BLOCK_COUNTS)
        self.upsample = make_upsample(depth_channels[0], head)
        self.guide_skip = make_conv2d(guide_stem, head, 1, gain=0.5)
        self.depth_skip = make_conv2d(depth_stem, head, 1, gain=0.5)
        self.head_conv = make_conv2d(head, head, gain=0.7)
        self.head = make_conv2d(head, sum(HEAD_SIZES), 1, gain=0.1)
        assert self.head.bias is not None
        for bias, value in zip(self.head.bias.data.split(list(HEAD_SIZES)), HEAD_BIASES, strict=True):
            bias.fill_(value)

    def forward(self, features: CompletionFeatures) -> tuple[Tensor, Tensor]:
        """Return the disparity and its median absolute error, each (N, 1, H, W)."""
        outputs = self._predict(features)
        slope = (outputs.slope_logits.softmax(1)[:, 1:, None] * features.slopes).sum(1)  # The first choice is zero.
        subpixel_changes = compute_subpixel_changes(slope)
        values = (outputs.candidate_logits.softmax(1) * features.candidates).sum(1, keepdim=True)
        values = values + (outputs.residual * features.roughness).sum(1, keepdim=True)

        sample_count = features.mask.sum(1, keepdim=True)
        anchor_sum = (features.measured - subpixel_changes * features.mask).sum(1, keepdim=True)
        anchor, anchor_weight = (
            anchor_sum / sample_count.clamp(min=1),
            outputs.anchor_logit.sigmoid() * (sample_count > 0),
        )
        for dilation, logits in zip(DILATIONS, outputs.neighbor_logits.split(NEIGHBOR_COUNT, 1), strict=True):
            values = propagate(values.lerp(anchor, anchor_weight), slope, logits, dilation)

        left, right, above, below = compute_neighbor_differences(values, slope, 1).split(1, 1)
        toward_neighbors = torch.cat([left, right, left, right, above, above, below, below], 1)
        horizontal, vertical = (outputs.subpixel_logits.sigmoid() * toward_neighbors).chunk(2, 1)
        pixels = values + subpixel_changes + horizontal + vertical
        pixels = pixels.lerp(features.measured, outputs.measurement_logits.sigmoid() * features.mask)
        pixels = pixels + 0.3 * outputs.subpixel_residual * features.roughness[:, :1]
        pixels = pixels.maximum(0.4 * features.candidates.amin(1, keepdim=True))  # Depth is its reciprocal.
        uncertainty = outputs.log_uncertainty.clamp(-8, 4).exp() * features.contrast
        return F.pixel_shuffle(pixels, CELL_SIZE), F.interpolate(uncertainty, scale_factor=CELL_SIZE, mode="bilinear")

    def _predict(self, features: CompletionFeatures) -> _HeadOutputs[Tensor]:
        guide, pixels, cells = (x.contiguous(memory_format=torch.channels_last) for x in features[:3])
        guide, depth = self.guide_stem(guide), self.pixel_stem(pixels).add_(self.cell_stem(cells))
        hidden = self.upsample(self.unet(self.depth_in(depth.relu()), self.guide_in(guide.relu())))
        hidden = hidden + self.guide_skip(guide) + self.depth_skip(depth)
        hidden = hidden + self.head_conv(hidden.relu())
        return _HeadOutputs(*self.head(hidden.relu()).float().contiguous().split(list(HEAD_SIZES), 1))

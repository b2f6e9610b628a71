"""The terms that keep the input's content in place of a cycle. Images are (N, 3, H, W), nominally in [-1, 1]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.image import detect_line_art
from guidegan_cli.ops.shapes import get_spatial_size

MIN_PRESERVATION_WEIGHT = 0.1  # Even an object that must change should change no more than it needs to.
OUTLINE_BLOCK_SIZE = 4
VARIANCE_FLOOR = 5e-4


def preservation_loss(images: Tensor, inputs: Tensor, specificity: Tensor) -> Tensor:
    """L1 from the input, except where `specificity`, (N, 1, h, w) in [0, 1], marks it as unlike the target."""
    # A sketch's blank interior looks like a white background, and would be left as a hole.
    specificity = specificity.masked_fill(detect_line_art(inputs), 1)
    weights = F.interpolate((1 - specificity.square()).square(), get_spatial_size(images), mode="bilinear")
    return ((images - inputs).abs().mean(1, keepdim=True) * (weights + MIN_PRESERVATION_WEIGHT)).mean()


def self_similarity_loss(features: Tensor, input_features: Tensor) -> Tensor:
    """L1 between the cosine similarities of all pairs of patches in each of two (N, C, H, W) tensors.

    They describe which regions belong together, whatever those regions look like (Zheng et al., 2021).
    """

    def compute_similarities(batch: Tensor) -> Tensor:
        patches = batch.flatten(2).mT.float()
        directions = F.normalize(patches - patches.mean(1, keepdim=True), dim=2, eps=1e-2)
        return (directions @ directions.mT).float()

    return F.l1_loss(compute_similarities(features), compute_similarities(input_features))


def structure_loss(levels: list[Tensor], input_levels: list[Tensor]) -> Tensor:
    """The self-similarity loss of the backbone's two deepest levels, both at 1/16 resolution."""
    pooled = (F.avg_pool2d(each[-2], 2) for each in (levels, input_levels))
    return torch.stack([self_similarity_loss(*pooled), self_similarity_loss(levels[-1], input_levels[-1])]).sum()


def outline_loss(images: Tensor, inputs: Tensor) -> Tensor:
    """One minus the correlation with the input, of coarse brightness and of its edges. Finer detail is left free."""

    def describe(batch: Tensor) -> list[Tensor]:
        luma = F.avg_pool2d(batch.float().mean(1, keepdim=True), OUTLINE_BLOCK_SIZE)
        x, y = luma[..., 1:-1, 2:] - luma[..., 1:-1, :-2], luma[..., 2:, 1:-1] - luma[..., :-2, 1:-1]
        return [F.avg_pool2d(luma, 2), (x.square() + y.square() + 1e-4).sqrt()]

    return (1 - torch.stack([*map(_correlate, describe(images), describe(inputs))])).mean(1).sum()


def detail_loss(images: Tensor, inputs: Tensor) -> Tensor:
    """The squared correlation with the input of the detail within a block, which is what looks photographic."""

    def extract_detail(batch: Tensor) -> Tensor:
        luma, margin = batch.float().mean(1, keepdim=True), OUTLINE_BLOCK_SIZE // 2
        return luma[..., margin:-margin, margin:-margin] - F.avg_pool2d(luma, 2 * margin + 1, 1)

    return _correlate(extract_detail(images), extract_detail(inputs)).square().mean()


def _correlate(first: Tensor, second: Tensor) -> Tensor:
    """Return (N,): the correlation of two (N, 1, H, W) tensors, which is near 0 if either is flat."""
    centered = (each.flatten(1) - each.mean((2, 3)) for each in (first, second))
    x, y = (each * (each.square().mean(1, keepdim=True) + VARIANCE_FLOOR).rsqrt() for each in centered)
    return (x * y).mean(1)

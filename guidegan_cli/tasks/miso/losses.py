"""The terms of MISO's objective, each a formula on tensors. Images are (N, 3, H, W), nominally in [-1, 1]."""

from math import log, pi

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.devices import move_constant
from guidegan_cli.ops.color import RGB_TO_HUES, RGB_TO_OPPONENT, mix_channels, sort_projected_colors

PALETTE_PROJECTION_COUNT = 8
PALETTE_GAINS = torch.tensor([1.5, 4.0, 4.0])  # brightness, then the two hue axes
HUE_VARIANCE_FLOOR = 1e-3  # An image with less variance has no hues to keep.
OVERSHOOT_MARGIN = 0.1
FLATNESS_BLOCK_SIZE, MAX_CONTRAST_GAIN = 8, 2  # A block is larger than a brush stroke.


def sum_directions(directions: list[dict[str, Tensor]], weights: dict[str, float]) -> dict[str, tuple[float, Tensor]]:
    """Return each term's weight, and its sum over the directions of translation."""
    return {name: (weights[name], torch.stack([terms[name] for terms in directions]).sum()) for name in directions[0]}


def milo_loss(z: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """−log N(z; μ′, σ′²), averaged over z's dimensions. Summed, it would outweigh the KL term and collapse σ."""
    return 0.5 * (log(2 * pi) + log_variance + (z - mean).square() * (-log_variance).exp()).mean()


def kl_loss(mean: Tensor, log_variance: Tensor) -> Tensor:
    """KL(N(μ, σ²) ‖ N(0, I)), summed over z's dimensions."""
    return 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(1).mean()


def cycle_loss(reconstructed: Tensor, original: Tensor, block_size: int = 1) -> Tensor:
    """L1 between the means of blocks of `block_size` × `block_size` pixels."""
    return F.avg_pool2d(reconstructed - original, block_size).abs().mean()


def latent_loss(z: Tensor, recovered: Tensor) -> Tensor:
    return (z - recovered).abs().mean()


def palette_loss(images: Tensor, references: Tensor) -> Tensor:
    """The sliced Wasserstein distance between each image's colors and its reference's."""
    directions = F.normalize(torch.randn(PALETTE_PROJECTION_COUNT, 3, device=images.device))
    axes = directions * move_constant(PALETTE_GAINS, images.device)
    return (sort_projected_colors(images, axes, 16) - sort_projected_colors(references, axes, 16)).abs().mean()


def hue_loss(images: Tensor, inputs: Tensor) -> Tensor:
    """One minus the correlation of each image's hues with its input's: whatever the palette, a sky stays the bluer."""

    def standardize_hues(batch: Tensor) -> Tensor:
        hues = mix_channels(F.adaptive_avg_pool2d(batch, 32), RGB_TO_HUES).float()
        centered = (hues - hues.mean((2, 3), keepdim=True)).flatten(1)
        return centered * (centered.square().mean(1, keepdim=True) + HUE_VARIANCE_FLOOR).rsqrt()

    return 1 - (standardize_hues(images) * standardize_hues(inputs)).mean()


def flatness_loss(images: Tensor, inputs: Tensor) -> Tensor:
    """The color differences between adjacent blocks that exceed the input's, such as blotches in a flat sky."""

    def compute_block_differences(batch: Tensor) -> Tensor:
        # The blocks slide: on a fixed grid, the generator learns stripes that average to nothing in each.
        lag = FLATNESS_BLOCK_SIZE // 2
        blocks = F.avg_pool2d(mix_channels(F.avg_pool2d(batch, 2), RGB_TO_OPPONENT).float(), lag, 1)
        differences = blocks[:, :, lag:] - blocks[:, :, :-lag], blocks[..., lag:] - blocks[..., :-lag]
        return torch.cat([difference.abs().sum(1).flatten(1) for difference in differences], 1)

    return (compute_block_differences(images) - MAX_CONTRAST_GAIN * compute_block_differences(inputs)).relu().mean()


def texture_loss(features: Tensor, references: Tensor) -> Tensor:
    """L1 between the means, and between the standard deviations, of each channel."""

    def compute_moments(batch: Tensor) -> Tensor:
        mean = batch.mean((2, 3))
        return torch.cat([mean, ((batch.square().mean((2, 3)) - mean.square()).relu() + 1e-3).sqrt()], 1)

    return (compute_moments(features.float()) - compute_moments(references.float())).abs().mean()


def overshoot_loss(images: Tensor) -> Tensor:
    """The mean distance of pixels beyond [-1, 1], past a margin that lets pure white and black be reached."""
    return (images.abs() - 1 - OVERSHOOT_MARGIN).relu().mean()

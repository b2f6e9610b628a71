"""Random variations of (N, 3, H, W) images in [-1, 1], sampled on their own device so that a step can be captured."""

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.nn.distributed_rng import sample_sharded_normal
from guidegan_cli.ops.color import mix_channels

MAX_INPUT_ZOOM = 3  # A large photo is as smooth as a magnified small one.
ARTWORK_INPUT_PROBABILITY = 0.2
BRIGHTNESS_MARGIN = 0.1  # in [0, 2]; keeps strokes visible in a black image


def augment_references(images: Tensor, probability: float) -> Tensor:
    """Vary the orientation, hue, contrast and sharpness, so that the encoder generalizes beyond the training styles."""
    hue, contrast, brightness, saturation, sharpness = _sample_normal(images, 5)
    varied = images.mT.where(_sample_mask(images, 0.5), images)
    varied = varied.lerp(F.avg_pool2d(varied, 3, 1, 1, count_include_pad=False), -0.7 * sharpness.clamp(-1, 2))
    luma = varied.mean(1, keepdim=True)
    chroma = varied - luma
    rotated = (chroma.roll(1, 1) - chroma.roll(-1, 1)) / 3**0.5  # by 90° about the gray axis
    chroma = ((1.5 * hue).cos() * chroma + (1.5 * hue).sin() * rotated) * (1.3 + 0.8 * saturation).relu()
    mean = luma.mean((2, 3), keepdim=True)
    varied = (luma - mean) * (0.25 + 0.4 * contrast).exp() + 0.7 * mean + 0.25 * brightness + 0.1 + chroma
    return varied.clamp(-1, 1).where(_sample_mask(images, probability), images)


def augment_inputs(images: Tensor, artworks: Tensor, probability: float) -> Tensor:
    """Vary the orientation, scale, exposure and color, and substitute some `artworks`, which contain faces."""
    zoom, x, y, exposure, gamma = _sample_normal(images, 5)
    varied = artworks.where(_sample_mask(images, ARTWORK_INPUT_PROBABILITY / max(probability, 1e-6)), images)
    # Landscapes have mostly horizontal edges, so the generator would learn to add vertical streaks.
    varied = varied.mT.where(_sample_mask(images, 0.5), varied)
    scale = MAX_INPUT_ZOOM ** -(0.6 * zoom).abs().clamp(max=1)
    zero = torch.zeros_like(scale)
    affine = torch.cat([scale, zero, (1 - scale) * x.tanh(), zero, scale, (1 - scale) * y.tanh()], 1).view(-1, 2, 3)
    grid = F.affine_grid(affine, list(images.shape), align_corners=False)
    varied = F.grid_sample(varied, grid, "bicubic", "border", align_corners=False)
    varied = varied + mix_channels(varied, 0.08 * sample_sharded_normal(len(images), 3, 3, device=images.device))
    varied = (varied / 2 + 0.5).clamp(0, 1) ** (0.1 + 0.35 * gamma).exp() * (0.5 * exposure).exp().clamp(max=1.2)
    return (2 * varied - 1).clamp(-1, 1).where(_sample_mask(images, probability), images)


def match_orientation(references: Tensor, inputs: Tensor) -> Tensor:
    """Transpose each reference whose edges are mostly vertical if its input's are mostly horizontal, or vice versa."""

    def is_mostly_vertical(images: Tensor) -> Tensor:
        x, y = (F.avg_pool2d(images, 2).diff(dim=dim).abs().mean((1, 2, 3), keepdim=True) for dim in (3, 2))
        return x > y

    return references.where(is_mostly_vertical(references) == is_mostly_vertical(inputs), references.mT)


def limit_brightness(references: Tensor, inputs: Tensor, max_gain: float) -> Tensor:
    """Darken each reference whose mean is over `max_gain` times its input's, so that a night is painted as night."""
    reference_mean, input_mean = (images.mean((1, 2, 3), keepdim=True) + 1 for images in (references, inputs))
    gain = (max_gain * input_mean + BRIGHTNESS_MARGIN) / reference_mean.clamp(min=BRIGHTNESS_MARGIN)
    return (references + 1) * gain.clamp(max=1) - 1


def _sample_normal(images: Tensor, count: int) -> tuple[Tensor, ...]:
    """Return `count` tensors of shape (N, 1, 1, 1)."""
    return sample_sharded_normal(len(images), count, 1, 1, device=images.device).split(1, 1)


def _sample_mask(images: Tensor, probability: float) -> Tensor:
    (normal,) = _sample_normal(images, 1)
    return torch.special.ndtr(normal) < probability

"""Sampling style codes."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.nn.distributed_rng import sample_sharded_normal

STYLE_BANK_SIZE = 256
# The fractions of the training images whose styles are never sampled.
LOW_CONTRAST_FRACTION, DARK_FRACTION, OUTLIER_FRACTION = 0.35, 0.15, 0.05
SUFFICIENT_CONTRAST = 0.27  # A pale shoe on white has a low contrast for its dataset, but is not flat.
CANDIDATE_COUNT = 6
TRUNCATION = 0.8  # A palette that suits one painting is a color cast on most photos.


def build_style_bank(images: Tensor, codes: Tensor, low_contrast_fraction: float) -> Tensor:
    """Return `STYLE_BANK_SIZE` of the images' codes, without those that would wash out or blacken an output."""
    colors = F.adaptive_avg_pool2d(images, 16)
    contrast, brightness = colors.std((2, 3)).mean(1), colors.mean((1, 2, 3))
    typicality = -(codes - codes.mean(0)).norm(dim=1)
    is_vivid = _is_above_quantile(contrast, LOW_CONTRAST_FRACTION) | (contrast > SUFFICIENT_CONTRAST)
    is_vivid &= _is_above_quantile(contrast, low_contrast_fraction)
    is_usable = (
        is_vivid & _is_above_quantile(brightness, DARK_FRACTION) & _is_above_quantile(typicality, OUTLIER_FRACTION)
    )
    return fill_style_bank(codes[is_usable if is_usable.any() else is_vivid])


def fill_style_bank(codes: Tensor) -> Tensor:
    """Repeat or skip codes evenly, to return `STYLE_BANK_SIZE` of them."""
    return codes[torch.arange(STYLE_BANK_SIZE) * len(codes) // STYLE_BANK_SIZE]


def sort_by_colorfulness(images: Tensor) -> Tensor:
    """Return the images in decreasing order of their variation in hue times their variation in brightness."""
    colors = F.adaptive_avg_pool2d(images, 16)
    luma = colors.mean(1, keepdim=True)
    scores = ((colors - luma).std((2, 3)) * luma.std((2, 3))).mean(1)
    return images[scores.argsort(descending=True, stable=True)]


def sample_posterior(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * sample_sharded_normal(*mean.shape, device=mean.device)


def sample_prior(count: int, style_dim: int, seed: int) -> Tensor:
    return torch.from_numpy(np.random.RandomState(seed).standard_normal((count, style_dim))).float()


def sample_style_bank(count: int, style_bank: Tensor, seed: int, starts_colorful: bool = False) -> Tensor:
    """Sample styles near real ones, each the farthest of a few candidates from those before it.

    A larger `count` leaves the first styles unchanged. With `starts_colorful`, the first style is the candidate that
    is earliest in a bank of `sort_by_colorfulness` images.
    """
    rng, codes = np.random.RandomState(seed), style_bank.cpu().numpy()
    samples = np.empty((count, codes.shape[1]))
    for index in range(count):
        bank_indices = rng.randint(len(codes), size=(2, CANDIDATE_COUNT))
        first, second = codes[bank_indices]
        candidates = first + rng.uniform(0, 0.15, (CANDIDATE_COUNT, 1)) * (second - first)
        distances = np.linalg.norm(candidates[:, None] - samples[:index], axis=2).min(1, initial=np.inf)
        samples[index] = candidates[bank_indices[0].argmin() if starts_colorful and not index else distances.argmax()]
    return torch.from_numpy(samples).float()


def scale_styles(codes: Tensor, strength: float, style_bank: Tensor, input_color_weight: float) -> Tensor:
    """Scale the codes' offsets from the mean style, compensating for the input's weight in the output's color."""
    return codes.lerp(style_bank.mean(0), 1 - strength / (1 - input_color_weight))


def _is_above_quantile(scores: Tensor, quantile: float) -> Tensor:
    return scores >= scores.quantile(quantile, interpolation="lower")

"""The terms of the perceptual objective, each a formula on tensors. Images are (N, 3, H, W), nominally in [-1, 1]."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.color import RGB_TO_OPPONENT, mix_channels

# An artwork's deep statistics describe its subjects, which a generator can imitate only by cracks in a flat sky.
LEVEL_WEIGHTS = (0.8, 1.4, 1.2, 0.4)
MOMENT_FLOOR = 0.05  # relative to a channel's typical activation
COVARIANCE_NORM_FLOOR = 0.02  # per channel; bounds the loss of a blank reference
CONTRASTIVE_TEMPERATURE, COSINE_WEIGHT = 0.2, 2
SPECTRUM_WINDOW_SIZE, AMPLITUDE_FLOOR = 8, 0.016
EDGE_STRENGTH_FLOOR, GRADIENT_FLOOR = 0.03, 0.005
COLOR_BLOCK_SIZE = 8  # larger than a brush stroke
CHROMA_BLOCK_SIZE = 4
COLOR_BANDWIDTH = 0.25  # in standard deviations of the input's colors


class TextureStatistics(NamedTuple):
    covariance: Tensor  # (N, C, C)
    log_moments: Tensor  # (N, 2C): the logarithms of each channel's mean and standard deviation

    def select_rows(self, count: int) -> "TextureStatistics":
        return TextureStatistics(self.covariance[:count], self.log_moments[:count])

    @classmethod
    def from_features(cls, features: Tensor) -> "TextureStatistics":
        """Summarize non-negative (N, C, H, W) features over their positions."""
        pixels = features.flatten(2).mT
        mean = pixels.mean(1, keepdim=True)
        centered = pixels - mean
        covariance = (centered.mT @ centered).float() / pixels.shape[1]
        std = (covariance.diagonal(dim1=1, dim2=2) + 1e-4).sqrt()
        return cls(covariance, (torch.cat([mean[:, 0].float(), std], 1) + MOMENT_FLOOR).log())


def style_loss(actual: TextureStatistics, expected: TextureStatistics) -> Tensor:
    """The relative Frobenius distance between the covariances, plus L1 between the log moments."""
    actual_norm, expected_norm = (x.covariance.detach().norm(dim=(1, 2)) for x in (actual, expected))
    scale = actual_norm + expected_norm + COVARIANCE_NORM_FLOOR * actual.covariance.shape[1]
    distance = (actual.covariance - expected.covariance).norm(dim=(1, 2)) / scale
    return distance.mean() + F.l1_loss(actual.log_moments, expected.log_moments)


def multiscale_style_loss(actual: list[TextureStatistics], expected: list[TextureStatistics]) -> Tensor:
    levels = zip(LEVEL_WEIGHTS, actual, expected, strict=True)
    return torch.stack([weight * style_loss(*pair) for weight, *pair in levels]).sum()


def contrastive_loss(actual: Tensor, expected: Tensor) -> Tensor:
    """Each of (N, D) descriptors must differ from the batch's mean as its reference's does.

    InfoNCE alone vanishes once the few styles of a batch are told apart, so the cosine distance is added.
    """
    scale = expected.detach().std(0, correction=0) + MOMENT_FLOOR  # Otherwise a few channels would decide.
    actual, expected = (F.normalize((rows - rows.mean(0)) / scale, eps=1e-3) for rows in (actual, expected))
    similarities = (actual @ expected.T).float()
    log_probabilities = (similarities / CONTRASTIVE_TEMPERATURE).log_softmax(1)
    return (COSINE_WEIGHT * (1 - similarities) - log_probabilities).diagonal().mean()


def describe_spectra(images: Tensor) -> Tensor:
    """Return (N, D): the mean and standard deviation, over overlapping windows, of the log amplitude spectrum."""
    size, luma = SPECTRUM_WINDOW_SIZE, images.float().mean(1)
    windows = luma.unfold(1, size, size // 2).unfold(2, size, size // 2).flatten(1, 2)
    taper = torch.hann_window(size + 2, False, device=images.device)[1:-1].sqrt()
    spectra = torch.fft.rfft2((windows - windows.mean((2, 3), keepdim=True)) * taper.outer(taper), norm="ortho")
    log_amplitudes = (spectra.abs().flatten(2) + AMPLITUDE_FLOOR).log()
    return torch.cat([log_amplitudes.mean(1), (log_amplitudes.var(1) + 1e-4).sqrt()], 1)


def correlation_loss(features: Tensor, references: Tensor) -> Tensor:
    """One minus the cosine similarity of (N, C, H, W) tensors, after each channel's mean is removed."""
    first, second = (x.flatten(2).mT - x.mean((2, 3))[:, None] for x in (features, references))
    return 1 - F.cosine_similarity(first.flatten(1).float(), second.flatten(1).float(), eps=1e-2).mean()


def color_consistency_loss(images: Tensor, inputs: Tensor, block_size: int = COLOR_BLOCK_SIZE) -> Tensor:
    """How far an image's coarse colors are from any function of its input's, as in a halo or a blotched sky.

    The function is estimated by kernel regression: each block is compared with the blocks of similar input color.
    """
    with torch.autocast(images.device.type, enabled=False):
        colors, input_colors = (F.avg_pool2d(x.float(), block_size).flatten(2).mT for x in (images, inputs))
        variance = input_colors.var(1, correction=0, keepdim=True).mean(2, keepdim=True)
        keys = input_colors * (variance + 0.01).rsqrt() / COLOR_BANDWIDTH
        # −‖a − b‖² / 2, without the term in a, which the softmax cancels.
        weights = (keys @ keys.mT - keys.square().sum(2)[:, None] / 2).softmax(2)
        return F.l1_loss(colors, weights @ colors)


def chroma_consistency_loss(images: Tensor, inputs: Tensor) -> Tensor:
    """The same for the chroma of smaller blocks. Without it, an artwork's accents become red streaks anywhere."""
    return color_consistency_loss(images - images.mean(1, keepdim=True), inputs, CHROMA_BLOCK_SIZE)


def gradient_loss(images: Tensor, references: Tensor) -> Tensor:
    """L1 between the log mean differences of adjacent pixels, in each opponent channel.

    The VGG barely responds to fine lines of alternating hue, which are plainly visible. Both axes are averaged, since
    a landscape could match an artwork's horizontal differences only by vertical streaks.
    """

    def compute_log_magnitudes(batch: Tensor) -> Tensor:
        colors = mix_channels(batch, RGB_TO_OPPONENT).float()
        return (torch.stack([colors.diff(dim=dim).abs().mean((2, 3)) for dim in (2, 3)]).mean(0) + GRADIENT_FLOOR).log()

    return F.l1_loss(compute_log_magnitudes(images), compute_log_magnitudes(references))


def edge_layout_loss(images: Tensor, inputs: Tensor, references: Tensor) -> Tensor:
    """How far an image is from having its reference's edge strengths, in the order of its input's.

    Global statistics do not say where an artwork's contours belong, so without this they appear in a flat sky.
    """
    actual, layout, available = map(_compute_edge_strength, (images, inputs, references))
    count = actual.shape[1]
    quantile_indices = (2 * torch.arange(count, device=images.device) + 1) * available.shape[1] // (2 * count)
    expected = available.sort(1).values.index_select(1, quantile_indices)
    errors = (actual.gather(1, layout.argsort(1)) - expected).abs().mean(1)
    return (errors / (expected.mean(1) + EDGE_STRENGTH_FLOOR)).mean()


def _compute_edge_strength(images: Tensor) -> Tensor:
    """Return (N, window count): the brightness gradient's mean magnitude in overlapping 8×8 windows."""
    luma = F.avg_pool2d(images.float().mean(1, keepdim=True), 2)
    x, y = luma.diff(dim=3)[:, :, 1:], luma.diff(dim=2)[..., 1:]
    return F.avg_pool2d((x.square() + y.square() + 1e-4).sqrt(), 4, 2).flatten(1)

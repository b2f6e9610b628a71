"""The perceptual objective's terms and augmentations, against formulas and constructed images."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from scipy.stats import rankdata

from guidegan_cli.ops.image import crop_randomly, equalize_luma
from guidegan_cli.tasks.miso.perceptual import augmentation, losses

seeds = st.integers(0, 10**6)


def sample_images(seed, count=4, side=32):
    return torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed)) * 2 - 1


@given(seeds)
def test_texture_statistics_match_numpy(seed):
    features = sample_images(seed).relu()
    statistics, rows = losses.TextureStatistics.from_features(features), features[1].flatten(1).numpy()
    assert statistics.covariance[1].numpy() == pytest.approx(np.cov(rows, bias=True), abs=1e-5)
    expected = np.log(np.r_[rows.mean(1), rows.std(1)] + losses.MOMENT_FLOOR)
    assert statistics.log_moments[1].numpy() == pytest.approx(expected, abs=2e-3)


@given(seeds)
def test_style_loss_ignores_positions_but_not_channel_correlations(seed):
    features = sample_images(seed).relu()
    correlated = features[:, :1].expand(-1, 3, -1, -1)
    original, moved, merged = map(losses.TextureStatistics.from_features, (features, features.mT.flip(2), correlated))
    assert losses.style_loss(moved, original) < 1e-5 < 0.3 < losses.style_loss(merged, original)


@given(seeds)
def test_contrastive_loss_is_cross_entropy_and_distance_of_standardized_cosines(seed):
    actual, expected = np.random.default_rng(seed).normal(size=(2, 5, 12)).astype(np.float32)
    standardized = ((x - x.mean(0)) / (expected.std(0) + losses.MOMENT_FLOOR) for x in (actual, expected))
    first, second = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in standardized)
    loss = -log_softmax(first @ second.T / losses.CONTRASTIVE_TEMPERATURE, 1).diagonal().mean()
    loss += losses.COSINE_WEIGHT * (1 - (first * second).sum(1)).mean()
    assert losses.contrastive_loss(torch.tensor(actual), torch.tensor(expected)).item() == pytest.approx(loss, abs=1e-4)


@given(seeds)
def test_correlation_loss_is_one_minus_pearson_correlation(seed):
    first, second = sample_images(seed, 2)[:, None, :1]
    expected = 1 - np.corrcoef(first.flatten(), (first + second).flatten())[0, 1]
    assert losses.correlation_loss(first, first + second + 3).item() == pytest.approx(expected, abs=1e-5)


def test_color_consistency_loss_allows_recoloring_and_strokes_but_not_halos():
    scene = torch.full((1, 3, 96, 96), 0.5)
    scene[..., 32:64, 32:64] = -0.5
    strokes = 0.3 * (torch.arange(96) % 4 - 1.5)
    halo = F.max_pool2d(-scene, 17, 1, 8) + scene
    assert losses.color_consistency_loss(0.2 - scene * torch.tensor([1, 0, -1])[:, None, None], scene) < 1e-4
    assert losses.color_consistency_loss(scene + strokes, scene) < 1e-4
    # The halo raises 20 of the background's 128 blocks by 1, so their mean absolute deviation is 2p(1 - p).
    expected = 128 / 144 * 2 * (20 / 128) * (108 / 128)
    assert losses.color_consistency_loss(scene + halo, scene).item() == pytest.approx(expected, rel=1e-3)


def test_gradient_loss_measures_lines_of_alternating_hue():
    gray, lines = torch.zeros(2, 1, 3, 8, 8)
    lines[0, :, ::2] = torch.tensor([-0.1, 0.2, -0.1])[:, None, None]  # 0.3 on the green axis, along one of two axes
    expected = np.log(1 + 0.15 / losses.GRADIENT_FLOOR) / 3
    assert losses.gradient_loss(lines, gray).item() == pytest.approx(expected, rel=1e-3)


def test_edge_layout_loss_requires_the_references_contrast_at_the_inputs_edges():
    def make_stripes(amplitude):
        """Return stripes on the left half, and a flat right half."""
        columns = torch.arange(64)
        return (amplitude * (columns // 2 % 2) * (columns < 32)).expand(1, 3, 64, 64)

    scene, reference = make_stripes(0.2), make_stripes(0.8).mT
    assert losses.edge_layout_loss(make_stripes(0.8), scene, reference) < 1e-5
    # The scene has a quarter of the required contrast. The mirrored stripes have all of it, on the wrong half.
    assert losses.edge_layout_loss(scene, scene, reference).item() == pytest.approx(0.75, abs=0.1)
    assert losses.edge_layout_loss(make_stripes(0.8).flip(3), scene, reference) > 1.5


@given(seeds, st.floats(0, 1))
def test_augmentations_stay_in_range(seed, probability):
    images = sample_images(seed)
    for varied in (
        augmentation.augment_references(images, probability),
        augmentation.augment_inputs(images, -images, probability),
    ):
        assert varied.shape == images.shape and varied.abs().max() <= 1


@pytest.mark.parametrize("probability", [0, 0.3, 1])
def test_augmentations_change_the_given_fraction_of_rows(probability):
    images = sample_images(0, 1000, 4)
    for varied in (
        augmentation.augment_references(images, probability),
        augmentation.augment_inputs(images, -images, probability),
    ):
        assert (varied != images).flatten(1).any(1).float().mean() == pytest.approx(
            probability, abs=0.05 * bool(probability)
        )


def test_only_the_references_of_dark_inputs_are_darkened():
    references, inputs = torch.zeros(2, 3, 4, 4), torch.tensor([-0.8, 0]).view(2, 1, 1, 1).expand(2, 3, 4, 4)
    limited = augmentation.limit_brightness(references, inputs, 1.5)
    assert limited.mean((1, 2, 3)).tolist() == pytest.approx([1.5 * 0.2 + augmentation.BRIGHTNESS_MARGIN - 1, 0])


def test_references_take_the_orientation_of_their_inputs():
    vertical = (torch.arange(16.0) // 4 % 2).expand(1, 3, 16, 16)
    inputs = torch.cat([vertical, vertical.mT])
    assert torch.equal(augmentation.match_orientation(-torch.cat([vertical, vertical]), inputs), -inputs)


def test_spectra_peak_at_the_frequency_of_stripes():
    stripes = (torch.arange(32) * torch.pi / 2).sin().expand(1, 3, 32, 32)  # two cycles in a window
    means, deviations = losses.describe_spectra(stripes).view(2, losses.SPECTRUM_WINDOW_SIZE, -1)
    assert divmod(int(means.argmax()), means.shape[1]) == (0, 2) and deviations.max() < 0.02


def test_random_crops_are_windows_at_every_offset():
    image, corners = torch.arange(25.0).view(1, 1, 5, 5), set()
    for _ in range(100):
        crop = crop_randomly(image, 3)
        top, left = divmod(int(crop[0, 0, 0, 0]), 5)
        assert torch.equal(crop, image[..., top : top + 3, left : left + 3])
        corners.add((top, left))
    assert len(corners) == 9


@given(seeds)
def test_equalized_luma_approximates_the_rank(seed):
    luma = sample_images(seed, 1, 64)[:, :1] ** 3
    expected = 2 * rankdata(luma.flatten()) / luma.numel() - 1
    assert np.abs(equalize_luma(luma.expand(-1, 3, -1, -1)).flatten().numpy() - expected).mean() < 0.08


def test_chroma_consistency_penalizes_a_colored_streak_and_not_a_gray_one():
    flat = torch.zeros(1, 3, 32, 32)
    red, gray = flat.clone(), flat.clone()
    red[:, 0, :, 8:10] = gray[..., 8:10] = 0.8
    assert losses.chroma_consistency_loss(gray, flat) < 1e-6 < 0.01 < losses.chroma_consistency_loss(red, flat)

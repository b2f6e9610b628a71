import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from guidegan_cli.nn.adversarial import adversarial_loss, discriminator_loss
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.ops.color import sort_projected_colors
from guidegan_cli.tasks.miso import losses
from guidegan_cli.tasks.miso.networks.pca import FeaturePCA
from guidegan_cli.training.muon import orthogonalize

seeds = st.integers(0, 10_000)


def sample_normal(seed, count, *shape):
    return torch.randn(count, *shape, generator=torch.Generator().manual_seed(seed))


@given(seeds)
def test_milo_is_the_gaussian_negative_log_likelihood(seed):
    z, mean, log_variance = sample_normal(seed, 3, 5, 7)
    assert_close(losses.milo_loss(z, mean, log_variance), -Normal(mean, log_variance.exp().sqrt()).log_prob(z).mean())


@given(seeds)
def test_kl_is_the_divergence_from_the_prior(seed):
    mean, log_variance = sample_normal(seed, 2, 5, 7)
    expected = kl_divergence(Normal(mean, log_variance.exp().sqrt()), Normal(0, 1)).sum(1).mean()
    assert_close(losses.kl_loss(mean, log_variance), expected)


@given(seeds)
def test_adversarial_terms_are_cross_entropies(seed):
    real, fake = sample_normal(seed, 2, 4, 1, 3, 3)
    assert_close(adversarial_loss(fake), F.binary_cross_entropy(fake.sigmoid(), torch.ones_like(fake)))
    assert_close(discriminator_loss(real, fake), -real.sigmoid().log().mean() - (1 - fake.sigmoid()).log().mean())


@given(seeds)
def test_cycle_and_latent_are_l1(seed):
    first, second = sample_normal(seed, 2, 2, 3, 8, 8)
    assert_close(losses.cycle_loss(first, second), F.l1_loss(first, second))
    assert_close(losses.latent_loss(first, second), F.l1_loss(first, second))


def test_a_blocked_cycle_ignores_texture_finer_than_its_block():
    stripes = torch.tensor([1.0, -1]).repeat(1, 3, 8, 4)
    assert losses.cycle_loss(stripes + 0.25, torch.zeros_like(stripes), block_size=2) == 0.25


def test_sorted_colors_give_the_wasserstein_distance():
    first, second = sample_normal(0, 2, 1, 3, 16, 16)
    brightness = torch.tensor([[1.0, 0, 0]])
    ours = (sort_projected_colors(first, brightness, 16) - sort_projected_colors(second, brightness, 16)).abs().mean()
    assert ours == pytest.approx(wasserstein_distance(first.mean(1).flatten(), second.mean(1).flatten()), rel=1e-4)


@pytest.mark.parametrize("term", [losses.palette_loss, losses.texture_loss])
def test_matching_terms_see_statistics_and_not_layout(term):
    image = sample_normal(0, 2, 3, 16, 16)
    assert term(image, image.flip(2).mT) < 1e-5
    assert term(image, 2 * image) > 0.1


def test_overshoot_is_the_distance_past_the_margin():
    assert losses.overshoot_loss(torch.tensor([0.0, 1.05, -1.6, 2.6])) == pytest.approx((0.5 + 1.5) / 4)


def test_video_passes_only_gradients_that_lead_back_into_range():
    values = torch.tensor([0.5, 3, 3, -3, -3], requires_grad=True)
    clipped = clamp_with_gradient(values)
    clipped.backward(torch.tensor([-1.0, 1, -1, 1, -1]))
    assert clipped.tolist() == [0.5, 1, 1, -1, -1]
    assert values.grad.tolist() == [-1, 1, 0, 0, -1]


@given(seeds, st.sampled_from([(16, 144), (80, 20), (3, 9)]), st.sampled_from([1e-8, 1, 1e6]))
def test_orthogonalize_keeps_singular_vectors_and_levels_the_values(seed, shape, scale):
    matrix = sample_normal(seed, *shape) * scale
    left, _, right = np.linalg.svd(matrix.numpy(), full_matrices=False)
    values = left.T @ orthogonalize(torch.stack([matrix, 9 * matrix.flip(0)]))[0].numpy() @ right.T
    assert np.allclose(values, np.diag(values.diagonal()), atol=1e-2)
    assert 0.6 < values.diagonal().min() <= values.max() < 1.3


def test_hue_is_one_minus_a_correlation_that_ignores_tint_and_brightness():
    first, second = sample_normal(0, 2, 1, 3, 32, 32)
    assert losses.hue_loss(2 * first + torch.tensor([1.0, 0, -1])[:, None, None] + second[:, :1], first) < 0.01
    assert losses.hue_loss(-first, first) == pytest.approx(2, abs=0.01)
    assert losses.hue_loss(second, first[:, :1].expand(-1, 3, -1, -1)) == pytest.approx(1)


@pytest.mark.parametrize("shift", range(0, 16, 2))
def test_flatness_loss_penalizes_bands_but_not_noise_or_input_edges(shift):
    def make_stripes(width):
        return torch.tensor([0.1, -0.1]).repeat_interleave(width).repeat(1, 3, 64, 32 // width).roll(shift, 3)

    flat = torch.zeros(1, 3, 64, 64)
    assert losses.flatness_loss(make_stripes(8), flat) == pytest.approx(
        0.1 / 2, rel=0.05
    )  # half of the steps run down the bands
    assert losses.flatness_loss(make_stripes(2), flat) < 1e-6
    assert losses.flatness_loss(1.9 * make_stripes(8), make_stripes(8)) < 1e-6


def test_pca_features_are_the_whitened_principal_components():
    kinds, noise = sample_normal(0, 200, 1, 1, 1).sign(), sample_normal(1, 200, 16, 4, 4)
    features, traits = 3 + kinds * sample_normal(2, 16, 1, 1) + noise, FeaturePCA(16, 2)
    traits.initialize_from_data(features)
    found = traits(features)
    assert abs(np.corrcoef(found[:, 0], kinds.flatten())[0, 1]) > 0.99
    assert found[:, 0].std() == pytest.approx(1 / 1.1, abs=0.02)
    assert_close(found.mean(0), torch.zeros(2), atol=1e-4, rtol=0)

"""The Fréchet loss and its matrix root, against SciPy and the closed form for Gaussians."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power, sqrtm

from guidegan_cli.nn.frechet_loss import DISTANCE_FLOOR, RIDGE, FrechetLoss, compute_inverse_square_root

seeds = st.integers(0, 10**6)


def sample_features(rng, channels=6):
    """Return (1, C, 64, 64) Gaussian features with a random mean and covariance."""
    mixing = np.eye(channels) + 0.3 * rng.normal(size=(channels, channels))
    rows = rng.normal(size=(64 * 64, channels)) @ mixing + rng.normal(size=channels)
    return torch.tensor(rows.T, dtype=torch.float32).reshape(1, channels, 64, 64)


def make_converged_loss(real, fake):
    loss, fake_loss = FrechetLoss(real.shape[1]), FrechetLoss(real.shape[1])
    loss.initialize_from_data(real)
    fake_loss.initialize_from_data(fake)
    loss.moments.copy_(fake_loss.moments)
    return loss


@given(seeds, st.floats(0, 3.5))
def test_inverse_square_root_matches_scipy(seed, log_condition_number):
    rotation, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(24, 24)))
    matrix = rotation * np.logspace(1, 1 - log_condition_number, 24) @ rotation.T
    actual = compute_inverse_square_root(torch.tensor(matrix, dtype=torch.float32)).numpy()
    assert actual @ sqrtm(matrix) == pytest.approx(np.eye(24), abs=5e-3)


@given(seeds)
def test_loss_is_the_frechet_distance_of_partly_whitened_features(seed):
    rng = np.random.default_rng(seed)
    real, fake = sample_features(rng), sample_features(rng)
    rows = [x[0].flatten(1).double().numpy() for x in (real, fake)]
    real_covariance, fake_covariance = (np.cov(x) + RIDGE * np.eye(6) for x in rows)
    whitening = fractional_matrix_power(real_covariance, -0.25).real
    first, second = (whitening @ covariance @ whitening for covariance in (real_covariance, fake_covariance))
    mean_term = np.square(whitening @ (rows[0].mean(1) - rows[1].mean(1))).sum()
    expected = mean_term + np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert make_converged_loss(real, fake)(fake).item() == pytest.approx((expected / 6) ** 0.5, rel=0.08)


def test_real_features_have_the_minimum_loss():
    real = sample_features(np.random.default_rng(0))
    assert make_converged_loss(real, real)(real).item() == pytest.approx(DISTANCE_FLOOR, rel=0.01)


def test_gradient_descent_recovers_the_real_moments():
    rng = np.random.default_rng(0)
    real, fake = sample_features(rng), sample_features(rng).requires_grad_()
    loss = make_converged_loss(real, real)
    optimizer = torch.optim.SGD([fake], lr=0.005 * fake.numel())
    for _ in range(500):
        optimizer.zero_grad()
        loss(fake).backward()
        optimizer.step()
    actual, expected = (x.detach()[0].flatten(1) for x in (fake, real))
    torch.testing.assert_close(actual.mean(1), expected.mean(1), atol=0.1, rtol=0)
    torch.testing.assert_close(actual.cov(), expected.cov(), atol=0.15, rtol=0)

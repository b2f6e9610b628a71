"""The oriented noise's spectra and its dependence on the position."""

from itertools import product

import numpy as np
import pytest
import torch

from guidegan_cli.nn.oriented_noise import ORIENTATION_COUNT, PERIOD, WAVELENGTHS, OrientedNoise


def test_each_channel_has_its_wavelength_and_orientation():
    noise, frequencies = OrientedNoise().eval(), np.fft.fftfreq(PERIOD)
    y, x = np.meshgrid(frequencies, frequencies, indexing="ij")
    for channel, (wavelength, index) in enumerate(product(WAVELENGTHS, range(ORIENTATION_COUNT))):
        weights = torch.eye(noise.channel_count)[channel, :, None, None].expand(1, -1, PERIOD, PERIOD)
        power = np.abs(np.fft.fft2(noise(weights, (0, 0))[0, 0].numpy())) ** 2
        # Squaring the complex frequency identifies opposite directions.
        squared_frequency = np.average((x + 1j * y) ** 2, weights=power)
        expected = np.exp(2j * np.pi * index / ORIENTATION_COUNT)
        assert squared_frequency * wavelength**2 == pytest.approx(expected, abs=0.15)


def test_a_tile_equals_its_window_of_the_whole_image():
    noise = OrientedNoise().eval()
    weights = torch.rand(1, noise.channel_count, 40, 300)
    assert torch.equal(noise(weights[..., 16:, 240:], (16, 240)), noise(weights, (0, 0))[..., 16:, 240:])

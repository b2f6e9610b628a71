"""Band-pass noise at several orientations and wavelengths, of which a generator mixes stripes, fur and strokes."""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from guidegan_cli.nn.noise import Origin

PERIOD = 256
WAVELENGTHS = (6, 10, 17)  # in pixels
ORIENTATION_COUNT = 8
RELATIVE_BANDWIDTH = 0.11  # the standard deviation of a band, as a fraction of its center frequency
AMPLITUDE_FLOOR = 0.2  # keeps the phase's singularities from aliasing


class OrientedNoise(nn.Module):
    """Phasor noise (Tricard et al., 2019): stripes of nearly constant contrast that bend and fork at random."""

    channel_count = len(WAVELENGTHS) * ORIENTATION_COUNT
    patterns: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("patterns", torch.tensor(_generate_patterns()), persistent=False)

    def forward(self, weights: Tensor, origin: Origin) -> Tensor:
        """Return (N, 1, H, W): the sum of the patterns under (N, channel_count, H, W) weights.

        In training, the patterns start at a random position instead of at `origin`.
        """
        starts = torch.randint(PERIOD, (2,), device=weights.device) if self.training else origin
        rows, columns = (
            (torch.arange(weights.shape[2 + x], device=weights.device) + starts[x]) % PERIOD for x in (0, 1)
        )
        window = self.patterns.index_select(0, rows).index_select(1, columns)
        return (weights.permute(0, 2, 3, 1) * window).sum(3)[:, None]


@cache
def _generate_patterns() -> np.ndarray:
    """Return (PERIOD, PERIOD, channel_count). RandomState's stream never changes, so models keep their results."""
    frequencies = np.fft.fftfreq(PERIOD)
    plane = frequencies + 1j * frequencies[:, None]
    spectrum = np.random.RandomState(0).standard_normal((PERIOD, PERIOD, 2)) @ [1, 1j]
    patterns = []
    for wavelength, index in product(WAVELENGTHS, range(ORIENTATION_COUNT)):
        offsets = np.abs(plane * wavelength - np.exp(1j * np.pi * index / ORIENTATION_COUNT))
        phasors = np.fft.ifft2(spectrum * np.exp(-0.5 * (offsets / RELATIVE_BANDWIDTH) ** 2))
        amplitudes = np.abs(phasors)
        patterns.append(phasors.real / (amplitudes + AMPLITUDE_FLOOR * amplitudes.mean()))
    return np.stack(patterns, 2).astype(np.float32)

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from guidegan_cli.tasks.miso import stroke_renderer


def compute_weights(brightness):
    height, width = brightness.shape[2:]
    cell_noise = torch.randn(1, stroke_renderer.CELL_NOISE_CHANNELS, height // 4, width // 4)
    return stroke_renderer.compute_stroke_weights(
        brightness, cell_noise, torch.randn(1, stroke_renderer.FLOW_NOISE_CHANNELS, height // 16, width // 16)
    )


def render_image(brightness, image, color_noise=0.0):
    weights = compute_weights(brightness)
    return stroke_renderer.render_strokes(
        image, weights, color_noise * torch.randn(1, stroke_renderer.COLOR_NOISE_CHANNELS, *weights.shape[3:])
    )


@given(st.integers(0, 999), st.sampled_from([0, 1e-3, 1, 30]))
def test_strokes_only_mix_the_images_own_colors(seed, contrast):
    torch.manual_seed(seed)
    least = torch.tensor([-1.0, 0, 0.5])[:, None, None]
    excess = render_image(contrast * torch.randn(1, 1, 32, 48), least + 0.1 * torch.rand(1, 3, 32, 48)) - least
    assert excess.min() > -1e-6 and excess.max() < 0.1 + 1e-6


@pytest.mark.parametrize("along", [(0, 1), (1, 0), (1, 1), (1, -1)])
def test_strokes_lie_along_a_slope_of_brightness_and_not_across_it(along):
    rows, columns = torch.meshgrid(torch.arange(128.0), torch.arange(128.0), indexing="ij")
    across = along[1], -along[0]
    slope = 0.12 * (across[0] * rows + across[1] * columns) / np.hypot(*across)
    marks = render_image(slope[None, None], torch.zeros(1, 3, 128, 128), color_noise=1)

    def measure_change(step):
        return (marks - marks.roll(step, (2, 3))).abs().mean()

    assert measure_change(along) < 0.6 * measure_change(across)


def test_a_thin_bright_line_survives():
    brightness = torch.zeros(1, 1, 64, 64)
    brightness[..., 33] = 2
    result = render_image(brightness, brightness.expand(-1, 3, -1, -1))
    assert_close(result[..., 33], torch.full((1, 3, 64), 2.0))


def test_the_cells_grid_does_not_show():
    marks = render_image(torch.zeros(1, 1, 256, 256), torch.zeros(1, 3, 256, 256), color_noise=1)[0, 0]
    for lines in (marks, marks.T):
        by_phase = lines[:253].diff(dim=0).abs().mean(1).view(-1, stroke_renderer.CELL_SIZE).mean(0)
        assert by_phase.max() < 1.3 * by_phase.min()

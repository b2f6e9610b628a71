import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from guidegan_cli.tasks.miso.config import MisoNetworkConfig
from guidegan_cli.tasks.miso.networks.fast_generator import FastGenerator
from guidegan_cli.tasks.miso.postprocess import PostprocessedGenerator, apply_low_pass, compute_color_correction
from tests.helpers.cli import get_error_line


def test_own_color_blends_the_input_in():
    plain = FastGenerator(7, 0.25).eval()
    finished = PostprocessedGenerator(plain, MisoNetworkConfig(style_dim=7, own_colour=0.25), has_strokes=True)
    image, style = torch.randn(1, 3, 192, 192) / 4 - 0.6, torch.randn(1, 7)

    def render(generator):
        torch.manual_seed(0)
        return generator(image, style)

    expected = 0.75 * render(plain.eval()).mean((2, 3)) + 0.25 * image.mean((2, 3))
    assert_close(render(finished.eval()).mean((2, 3)), expected, atol=0.02, rtol=0)


@pytest.mark.parametrize(("size", "has_strokes"), [((128, 512), False), ((256, 256), True)])
def test_a_thumbnail_gets_no_strokes(size, has_strokes):
    plain = FastGenerator(7, 0.25).eval()
    brushed = PostprocessedGenerator(plain, MisoNetworkConfig(style_dim=7), has_strokes=True)
    image, style = torch.randn(1, 3, *size), torch.randn(1, 7)
    assert torch.equal(brushed(image, style), plain(image, style)) != has_strokes


@given(st.integers(0, 999), st.floats(0, 0.5), st.floats(0, 1))
def test_shadows_keep_their_hue_and_their_order_and_are_no_darker_than_the_input(
    seed, input_color_weight, shadow_preservation
):
    torch.manual_seed(seed)
    painted, own = 2 * torch.rand(2, 1, 3, 16, 16) - 1

    def render(painted, own, shadow_preservation=shadow_preservation):
        config = MisoNetworkConfig(style_dim=7, own_colour=input_color_weight, own_shadows=shadow_preservation)
        return painted + compute_color_correction(painted, own, config)

    shaded, plain = render(painted, own), render(painted, own, 0)
    assert_close(shaded.diff(dim=1), plain.diff(dim=1))
    assert (shaded <= plain).all() and (shaded.mean(1) > plain.mean(1).minimum(own.mean(1)) - 1e-6).all()
    assert (render(painted + 0.1, own) > shaded - 1e-6).all() and (render(painted, own + 0.1) > shaded - 1e-6).all()
    assert torch.equal(render(painted, own.abs()), render(painted, own.abs(), 0))


@pytest.mark.parametrize("length", [2, 3, 4, 5])
def test_low_pass_removes_ripples_and_preserves_gradients(length):
    places = torch.arange(16.0)
    slope, ripple = places[:, None] + 2 * places, (2 * torch.pi * places / length).cos()
    left = apply_low_pass((slope + ripple + ripple[:, None])[None, None])[0, 0] - slope
    assert left[3:-3, 3:-3].abs().max() < 2 / 16 + 1e-4  # a sixteenth of each


@pytest.mark.parametrize(
    "setting",
    [
        "own_colour=0.1",
        "own_shadows=0.1",
        "brush=[true, false]",
        "noisy_levels=2",
        "damp_echoes=true",
    ],
)
def test_the_papers_architecture_rejects_what_it_would_ignore(miso_dataset, setting):
    error = get_error_line(
        "train", "miso", "--data", miso_dataset, "--arch", "paper", "--set", f"network.{setting}", status=2
    )
    assert f"network.{setting.partition('=')[0]} needs --arch fast" in error

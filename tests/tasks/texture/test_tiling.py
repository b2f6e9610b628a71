"""Periodic tiling, against the patterns from which the patches are cut."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guidegan_cli.tasks.texture.patches import Patch, Square


@given(st.integers(2, 20), st.integers(2, 20), st.integers(-10, 60), st.integers(-10, 60), st.integers(0, 99))
def test_periodic_pattern_is_continued_exactly(period_x, period_y, left, top, seed):
    cell = np.random.default_rng(seed).integers(0, 256, (period_y, period_x, 3), np.uint8)

    def render_pattern(x, y, side):
        return cell[(y + np.arange(side))[:, None] % period_y, (x + np.arange(side)) % period_x]

    actual = Patch(Square(left, top, 32), render_pattern(left, top, 32)).tile(64, "periodic")
    assert np.array_equal(actual, render_pattern(0, 0, 64))


def test_tiles_of_a_gradient_meet_without_a_jump():
    ramp = np.broadcast_to(np.arange(0, 200, 5, np.uint8)[:, None], (40, 40, 3)).copy()
    row = Patch(Square(0, 0, 40), ramp).tile(128, "periodic")[0, :, 0].astype(int)
    assert np.abs(np.diff(row)).max() < 15  # Side by side, the tiles would jump by 195.


@pytest.mark.parametrize("width", [1, 2, 3, 64, 80])
def test_flat_patch_of_any_width_stays_flat(width):
    assert (Patch(Square(5, 7, width), np.full((width, width, 3), 77, np.uint8)).tile(64, "periodic") == 77).all()

import numpy as np
import pytest

import guidegan_cli


@pytest.fixture(scope="module")
def model():
    return guidegan_cli.load("depth", "cpu")


def make_frame(left, rng, box_luma=200):
    """Return noisy depth of a box before a wall, with holes that flicker, and then its photo and its ground truth."""
    ground_truth, photo = np.full((120, 160), 3000, np.float32), np.full((120, 160, 3), 60, np.uint8)
    ground_truth[30:90, left : left + 40], photo[30:90, left : left + 40] = 1500, box_luma
    depth = ground_truth * (1 + 0.01 * rng.standard_normal(ground_truth.shape, np.float32))
    depth[40 + rng.integers(4) : 80, left + 20 + rng.integers(8) : left + 50 + rng.integers(8)] = 0
    return depth, photo, ground_truth


def test_still_scene_is_filtered_and_measurements_are_kept(model):
    rng = np.random.default_rng(0)
    depths, photos, _ = map(np.array, zip(*(make_frame(40, rng) for _ in range(6)), strict=True))
    single, filtered = (np.array(model.translate_batch(depths, photos, temporal=x))[:, 0] for x in (False, True))
    is_filled = (depths == 0).all(0)
    single_change, filtered_change = (np.abs(np.diff(x, axis=0))[:, is_filled].mean() for x in (single, filtered))
    assert filtered_change < 0.3 * single_change
    assert np.array_equal(filtered[depths > 0], depths[depths > 0])


@pytest.mark.parametrize("speed", [3, 8, 20])
def test_moving_box_leaves_no_ghost(model, speed):
    rng = np.random.default_rng(0)
    depths, photos, ground_truths = map(
        np.array, zip(*(make_frame(90 - speed * i, rng) for i in range(5)), strict=True)
    )
    single, filtered = (np.array(model.translate_batch(depths, photos, temporal=x))[:, 0] for x in (False, True))
    single_errors, filtered_errors = ((np.abs(x - ground_truths) > 200)[depths == 0].mean() for x in (single, filtered))
    assert filtered_errors < single_errors + 0.02


def test_cut_to_another_depth_under_the_same_photo_restarts(model):
    depth, photo, _ = make_frame(40, np.random.default_rng(0))
    _, (after_cut,) = model.translate_batch([depth, 2 * depth], [photo, photo], temporal=True)
    assert np.allclose(after_cut, model.translate(2 * depth, guide=photo)[0], rtol=1e-3)

"""Completion and denoising: their formulas, and the built-in model on scenes whose depth is known."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter, median_filter
from scipy.stats import spearmanr

import guidegan_cli
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.tasks.depth.baselines import interpolate_linearly
from guidegan_cli.tasks.depth.completion.plane_fits import BANDWIDTHS, WIDEST_SLOPE_RIDGE, fit_planes
from guidegan_cli.tasks.depth.completion.propagation import propagate
from guidegan_cli.tasks.depth.degradations import fill_with_nearest
from guidegan_cli.tasks.depth.layouts import get_sample_record
from tests.helpers.cli import get_error_line, run_cli_json
from tests.helpers.data import make_box_scene
from tests.helpers.paths import PROJECT_ROOT


@pytest.fixture(scope="module")
def model():
    return guidegan_cli.load("depth", "cpu")


@pytest.fixture(scope="module")
def motorcycle():
    """Its photo and its depth in millimeters, at half size and with no holes."""
    photo, disparity, _ = get_sample_record().read()
    return photo[::2, ::2], 1e5 / fill_with_nearest(disparity, np.isfinite(disparity))[::2, ::2]


def test_widest_plane_fit_is_weighted_ridge_regression():
    rng, bandwidth = np.random.default_rng(0), BANDWIDTHS[-1]
    disparity, mask = rng.uniform(0.5, 1, (40, 60)).astype("f4"), rng.random((40, 60)) < 0.02
    fit = fit_planes(torch.tensor(disparity * mask)[None, None], torch.tensor(mask)[None, None].float())[-1]
    y, x = ((indices - center) / bandwidth for indices, center in zip(mask.nonzero(), (14.5, 40.5), strict=True))
    weights = np.exp(-np.hypot(x, 0.5) - np.hypot(y, 0.5))
    weights /= weights.sum()
    ridge = WIDEST_SLOPE_RIDGE * (1 + 0.2 * ((weights @ x) ** 2 + (weights @ y) ** 2))
    design = np.column_stack([np.ones_like(x), x, y])
    normal_matrix = design.T * weights @ design + np.diag([0, ridge, ridge])
    value, *slope = np.linalg.solve(normal_matrix, design.T * weights @ disparity[mask])
    assert fit.value[0, 0, 7, 20].item() == pytest.approx(value, rel=1e-4)
    assert (bandwidth * fit.slope[0, :, 7, 20]).tolist() == pytest.approx(slope, abs=1e-4)


@given(st.floats(-0.002, 0.002), st.floats(-0.002, 0.002), st.floats(0.01, 1), st.integers(0, 99))
def test_every_plane_fit_recovers_a_plane(x_slope, y_slope, density, seed):
    y, x = torch.meshgrid(torch.arange(64), torch.arange(96), indexing="ij")
    plane = (0.6 + x_slope * x + y_slope * y)[None, None]
    mask = torch.tensor(np.random.default_rng(seed).random(plane.shape) < density).float()
    for fit in fit_planes(plane * mask, mask):
        assert torch.allclose(fit.value, torch.nn.functional.avg_pool2d(plane, 2), atol=3e-3)


@given(st.sampled_from([1, 2, 8]), st.integers(1, 12), st.integers(1, 12))
def test_propagation_preserves_a_plane_under_any_affinities(dilation, height, width):
    plane = 1 + 0.02 * torch.arange(width) - 0.06 * torch.arange(height)[:, None]
    slope = torch.tensor([0.01, -0.03]).view(1, 2, 1, 1)  # per pixel, of which a cell has two
    result = propagate(plane[None, None], slope, 5 * torch.randn(1, 4, height, width), dilation)
    assert torch.allclose(result, plane, atol=1e-5)


@pytest.mark.parametrize("size", [(304, 228), (608, 448), (1283, 961)])
def test_hole_in_a_floor_takes_no_texture(model, size):
    photo = Image.open(get_sample_photo_paths()[1]).resize(size)
    y, x = np.indices(size[::-1]) / np.array(size[::-1])[:, None, None]
    floor = (1 / (0.25 + 0.75 * y + 0.1 * x)).astype("f4")
    hole = (abs(y - 0.5) < 0.15) & (abs(x - 0.5) < 0.2)
    (result,) = model.translate(np.where(hole, 0, floor), guide=photo)
    assert np.array_equal(result[~hole], floor[~hole])
    assert np.abs(result / floor - 1)[hole].mean() < 0.002


@pytest.mark.parametrize("pattern", ["points", "lines"])
def test_sparse_depth_beats_linear_interpolation(model, motorcycle, pattern):
    photo, ground_truth = motorcycle
    is_given = np.random.default_rng(0).random(ground_truth.shape) < (0.01 if pattern == "points" else 0.3)
    if pattern == "lines":
        is_given &= np.arange(len(ground_truth))[:, None] % 8 == 0
    (result,) = model.translate(ground_truth * is_given, guide=photo)
    baseline = interpolate_linearly(ground_truth * is_given, Image.fromarray(photo))
    assert np.abs(result - ground_truth).mean() < 0.85 * np.abs(baseline - ground_truth).mean()


def test_denoising_beats_linear_and_median_filters(model, motorcycle):
    photo, ground_truth = motorcycle
    noisy = ground_truth * (1 + 0.01 * np.random.default_rng(0).standard_normal(ground_truth.shape, np.float32))
    assert np.array_equal(model.translate(noisy, guide=photo)[0], noisy)
    (result,) = model.translate(noisy, guide=photo, denoise=True)
    baselines = noisy, gaussian_filter(noisy, 0.4), median_filter(noisy, 3)
    assert np.abs(result - ground_truth).mean() < 0.8 * min(
        np.abs(baseline - ground_truth).mean() for baseline in baselines
    )


@pytest.mark.parametrize("kind", ["sparse", "low_res"])
def test_uncertainty_ranks_the_errors(model, motorcycle, kind):
    photo, ground_truth = (array[:248, :368] for array in motorcycle)
    depth = (
        ground_truth * (np.random.default_rng(0).random(ground_truth.shape) < 0.01)
        if kind == "sparse"
        else ground_truth[4::8, 4::8]
    )
    result, uncertainty = model.translate(depth, guide=photo, uncertainty=True)
    assert np.array_equal(result, model.translate(depth, guide=photo)[0])
    assert spearmanr(uncertainty.ravel(), np.abs(result - ground_truth).ravel()).statistic > 0.45


def test_uncertainty_file_is_the_apis_map(model):
    photo, depth = make_box_scene(np.random.default_rng(0))
    depth[10:20, 10:30] = 0
    np.save("depth.npy", depth)
    Image.fromarray(photo).save("photo.png")
    (record,) = run_cli_json("translate", "depth.npy", "--guide", "photo.png", "--uncertainty")["results"]
    assert record["uncertainty"] == "translated/depth_depth_uncertainty.tif"
    assert np.allclose(Image.open(record["uncertainty"]), model.translate(depth, guide=photo, uncertainty=True)[1])


@pytest.mark.parametrize("scale", [1, 2])
def test_max_hole_size_leaves_only_wider_holes(model, scale):
    depth, expected = np.full((48, 64), 1500, np.uint16), np.zeros((48, 64), bool)
    depth[:21, 5:40], depth[25:45, 10:30], depth[:, 50] = 65535, 0, 0
    expected[:21, 5:40] = True
    (result,) = model.translate(depth, guide=np.zeros((48 * scale, 64 * scale, 3), np.uint8), max_hole_size=20 * scale)
    assert np.array_equal(result, np.where(expected, 65535, 1500).repeat(scale, 0).repeat(scale, 1))


def test_zero_confidence_is_a_hole(model):
    depth, confidence = np.full((12, 16), 1500, np.uint16), np.full((12, 16), 2, np.uint8)
    depth[4:6, 4:8], confidence[4:6, 4:8], confidence[8:] = 400, 0, 1
    guide = np.zeros((48, 64, 3), np.uint8)
    assert (model.translate(depth, guide=guide, confidence=confidence)[0] == 1500).all()
    (kept,) = model.translate(depth, guide=guide, confidence=confidence, keep_holes=True)
    assert np.array_equal(np.asarray(kept) == 0, (confidence == 0).repeat(4, 0).repeat(4, 1))
    with pytest.raises(guidegan_cli.GuideganError, match="is 16×12 and its confidence map 16×6"):
        model.translate(depth, guide=guide, confidence=confidence[:6])


def test_stretch_maps_a_square_onto_the_whole_photo(model):
    photo, ground_truth = make_box_scene(np.random.default_rng(0), 160, 120)
    square = np.asarray(Image.fromarray(ground_truth).resize((130, 130), Image.Resampling.NEAREST))
    with pytest.raises(guidegan_cli.GuideganError, match="monocular network's does, use `stretch`"):
        model.translate(square, guide=photo)
    (result,) = model.translate(square, guide=photo, stretch=True)
    assert (np.abs(result - ground_truth.astype(int)) < 50).mean() > 0.95


@pytest.mark.parametrize("option", ["--denoise", "--uncertainty"])
def test_model_without_completion_rejects_its_options(option):
    stored_run = PROJECT_ROOT / "tests/fixtures/format2/depth-fast"
    message = get_error_line("translate", "a.png", "--guide", "b.png", "--model", stored_run, option, status=2)
    assert f"{option} needs a model trained with network.completion" in message


def test_bicubic_ringing_is_left_to_the_upsampler(model, monkeypatch):
    photo, ground_truth = make_box_scene(np.random.default_rng(0), 128, 96)
    depth = np.asarray(Image.fromarray(ground_truth - np.float32(990)).resize((16, 12), Image.Resampling.BICUBIC)).clip(
        0
    )
    assert not depth.all()
    (result,) = model.translate(depth, guide=photo, protocol="bicubic")
    monkeypatch.setattr(model.model, "completer", None)
    assert np.array_equal(result, model.translate(depth, guide=photo, protocol="bicubic")[0])

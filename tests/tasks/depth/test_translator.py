from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import binary_erosion

import guidegan_cli
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.io import read_depth, write_depth
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.tasks.depth.checks import check_depth_matches_guide
from guidegan_cli.tasks.depth.resampling import resize_bicubic, sample_centers
from guidegan_cli.tasks.depth.self_ensemble import average_over_flips, enforce_data_consistency
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import draw_ellipse, make_box_scene

PHOTO, TRUTH = make_box_scene(np.random.default_rng(3), 128, 96)
SMALL = TRUTH[4::8, 4::8]
PROTOCOLS = [None, "bicubic", "corner"]


@pytest.fixture(scope="module")
def upsample():
    model = guidegan_cli.load("depth", "cpu")
    return lambda depth, guide=PHOTO, **options: model.translate(depth, guide=guide, **options)[0]


@pytest.fixture
def depth_arguments():
    Image.fromarray(SMALL).save("depth.png")
    Image.fromarray(PHOTO).save("photo.png")
    return "depth.png", "--guide", "photo.png"


def compute_rmse(result, ground_truth=TRUTH):
    return np.sqrt(np.mean((result.astype(float) - ground_truth) ** 2))


def resize_with_pillow(depth, size):
    return np.asarray(Image.fromarray(depth.astype(np.float32)).resize(size, Image.Resampling.BICUBIC))


@pytest.mark.parametrize("ratio", [2, 4, 7.5, 16, 32])
@pytest.mark.parametrize("protocol", [None, "bicubic"])
def test_the_built_in_beats_bicubic_at_any_ratio(upsample, ratio, protocol):
    size = round(15 * ratio * 2), round(10 * ratio * 2)
    photo, ground_truth = make_box_scene(np.random.default_rng(1), *size)
    small = (
        resize_with_pillow(ground_truth, (30, 20))
        if protocol
        else np.asarray(Image.fromarray(ground_truth).resize((30, 20), 0))
    )
    assert compute_rmse(upsample(small, photo, protocol=protocol), ground_truth) < 0.7 * compute_rmse(
        resize_with_pillow(small, size), ground_truth
    )


@pytest.mark.parametrize("shape", [(12, 16), (32, 43), (96, 128)])
@pytest.mark.parametrize("are_points", [False, True])
def test_flipped_views_keep_each_sample_where_it_was_taken(shape, are_points):
    guide = torch.rand(1, 1, 96, 128 + (shape[1] == 43))
    reduce = (lambda maps: sample_centers(maps, shape)) if are_points else (lambda maps: resize_bicubic(maps, shape))

    def upsample(small, view):
        assert torch.allclose(reduce(view), small, atol=1e-5)
        return view

    result = average_over_flips(upsample, reduce(guide), guide, are_points)
    assert torch.allclose(result[..., 1:-1, 1:-1], guide[..., 1:-1, 1:-1], atol=1e-6)


def test_data_consistency_corrects_uncertain_pixels():
    ground_truth, uncertainty = 2 + torch.rand(1, 1, 64, 64), torch.full((1, 1, 64, 64), 1e-5)
    uncertainty[..., 29] = 1
    result = enforce_data_consistency(
        ground_truth + uncertainty.round(), resize_bicubic(ground_truth, (8, 8)), uncertainty
    )
    assert (result - ground_truth).abs().max() < 0.2  # an even correction would leave seven eighths


def test_the_best_quality_has_less_error_and_needs_the_fast_architecture(depth_arguments, depth_runs):
    fast, best = (run_cli_json("eval", "depth", "--quality", name)["metrics"]["rmse"] for name in ("fast", "best"))
    assert best < fast
    assert "'fast' or 'best'" in get_error_line("translate", *depth_arguments, "--quality", "bets", status=2)
    assert "fast architecture" in get_error_line(
        "translate", *depth_arguments, "--quality", "best", "--model", depth_runs["paper"], status=2
    )


def test_corners_are_placed_where_they_were_taken(upsample):
    ramp = 1000 + np.add.outer(20 * np.arange(96), 10 * np.arange(128)).astype(np.float32)
    result = upsample(ramp[7::8, 7::8], np.full_like(PHOTO, 128), protocol="corner")
    assert abs((result - ramp)[16:-16, 16:-16].mean()) < 15  # half a block's rise is 105


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("unit", [1e-30, 0.001, 7e20])
def test_the_unit_does_not_matter(upsample, protocol, unit):
    depth = SMALL.astype(np.float64)
    assert np.allclose(upsample(depth * unit, protocol=protocol) / unit, upsample(depth, protocol=protocol), rtol=1e-4)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("marker", [0, -1, np.nan, np.inf, -np.inf])
def test_holes_never_smear_and_no_texture_reaches_a_flat_wall(upsample, protocol, marker):
    wall = np.full((12, 16), 2.5, np.float32)
    wall[3:7, 4:11] = wall[0, 0] = marker
    texture = Image.open(get_sample_photo_paths()[1]).resize((128, 96))
    assert np.allclose(upsample(wall, texture, protocol=protocol), 2.5, rtol=0.002 if protocol == "bicubic" else 1e-5)
    kept = upsample(wall, texture, protocol=protocol, keep_holes=True)
    holes = (wall != 2.5).repeat(8, 0).repeat(8, 1)
    np.testing.assert_array_equal(kept[holes], np.float32(marker))
    assert (kept[~holes] > 2).all()


def test_a_sensors_edges_do_not_ring(upsample):
    result = upsample(SMALL)
    assert (result.min(), result.max()) == (1000, 3000)
    assert (result[binary_erosion(TRUTH == 3000, iterations=24, border_value=1)] == 3000).all()


def test_ratio_one_fills_holes_by_the_guide_and_changes_nothing_else(upsample):
    holes = ~np.any([binary_erosion(distance == TRUTH, iterations=3) for distance in np.unique(TRUTH)], 0)
    result = upsample(np.where(holes, 0, TRUTH))
    assert np.array_equal(result[~holes], TRUTH[~holes])
    assert np.median(np.abs(result.astype(int) - TRUTH)[holes]) < 60


@given(st.integers(1, 9), st.integers(1, 9), st.floats(1, 32), st.sampled_from(PROTOCOLS), st.integers(0, 99))
def test_any_map_gives_positive_depth_of_the_guides_size(upsample, rows, columns, ratio, protocol, seed):
    rng = np.random.default_rng(seed)
    depth = rng.choice(np.array([0, 1e-30, 1, 2, 3e38, np.nan], np.float32), (rows, columns))
    depth[0, 0] = 1
    guide = rng.integers(0, 256, (round(rows * ratio), round(columns * ratio), 3), dtype=np.uint8)
    result = upsample(depth, guide, protocol=protocol, quality="best" if seed % 2 else "fast")
    assert result.shape == guide.shape[:2]
    assert ((result > 0) & np.isfinite(result)).all()


def test_integers_neither_overflow_nor_become_holes(upsample):
    result = upsample(np.where(SMALL == 3000, 255, 1).astype(np.uint8), protocol="bicubic")
    assert result.dtype == np.uint8 and result.min() >= 1
    assert compute_rmse(result, np.where(TRUTH == 3000, 255, 1)) < 50


@given(st.integers(64, 5000), st.integers(64, 5000), st.floats(1, 32), st.sampled_from([np.floor, np.ceil, np.rint]))
def test_sizes_that_differ_only_by_rounding_pass(width, height, ratio, rounded):
    depth = np.ones((int(rounded(height / ratio)), int(rounded(width / ratio))), np.uint16)
    assert check_depth_matches_guide(depth, Image.new("1", (width, height))) is None


@pytest.mark.parametrize(
    ("size", "reason"),
    [((16, 9), "aspect ratios"), ((12, 16), "Rotate"), ((256, 192), "at least as large"), ((3, 2), "32 times")],
)
def test_sizes_that_do_not_fit_are_both_given(depth_arguments, size, reason):
    Image.fromarray(SMALL).resize(size, 0).save("depth.png")
    message = get_error_line("translate", *depth_arguments)
    assert f"depth.png: The depth map is {size[0]}×{size[1]} and the guide 128×96" in message
    assert reason in message


@pytest.mark.parametrize(("suffix", "dtype"), [(".png", "u2"), (".exr", "f2"), (".pfm", "f4"), (".npy", "f8")])
def test_the_command_keeps_the_files_type_and_matches_the_api(depth_arguments, upsample, suffix, dtype):
    write_depth(SMALL.astype(dtype), OutputFile(Path(f"map{suffix}"), overwrite=True))
    result = run_cli("translate", f"map{suffix}", *depth_arguments[1:], "--device", "cpu")
    assert "model depth" in result.stderr
    assert result.stdout.split() == [f"translated/map_depth{suffix}"]
    np.testing.assert_array_equal(read_depth(result.stdout.strip()), upsample(SMALL.astype(dtype)), strict=True)


def test_previews_and_point_clouds_go_beside_the_result_and_replace_nothing(depth_arguments):
    for stem in ("depth", "depth-2"):
        (result,) = run_cli_json("translate", *depth_arguments, "--preview", "--ply", 100)["results"]
        assert (result["outputs"], result["ply"]) == ([f"translated/{stem}_depth.png"], f"translated/{stem}_depth.ply")
        assert Image.open(result["preview"]).size == (128, 96)
    assert run_cli("translate", *depth_arguments, "--preview", "--out", "a.tif").stdout.split() == [
        "a.tif",
        "a_preview.jpg",
    ]
    np.save("depth.npy", SMALL)
    both = run_cli("translate", "depth.npy", *depth_arguments, "--preview", "--out", "both").stdout.split()
    assert len(set(both)) == 4
    for name in ("depth.png", "photo.png"):
        assert "would be overwritten" in get_error_line("translate", *depth_arguments, "--out", name, status=2)


def test_directories_pair_by_stem_and_one_failure_stops_no_other():
    for name in ("a", "deep/a", "alone", "twice"):
        write_depth(SMALL, OutputFile(Path(f"maps/{name}.png"), overwrite=True))
    Path("photos/deep").mkdir(parents=True)
    for name, side in [("a.JPG", 64), ("deep/a.png", 128), ("twice.png", 64), ("twice.jpg", 64)]:
        Image.fromarray(PHOTO).resize((side, side * 3 // 4)).save(f"photos/{name}")
    record = run_cli_json("translate", "maps", "--guide", "photos", status=1)
    assert [read_depth(result["outputs"][0]).shape for result in record["results"]] == [(48, 64), (96, 128)]
    alone, twice = (failure["error"] for failure in record["failed"])
    assert "has no guide" in alone and "Keep one" in twice


def test_depth_of_only_holes_is_rejected(upsample):
    with pytest.raises(guidegan_cli.GuideganError, match="is a hole"):
        upsample(np.tile([0, -1, np.nan, np.inf], (12, 4)))


def test_model_rejects_options_of_other_tasks(depth_arguments):
    assert "needs --guide" in get_error_line("translate", "depth.png", "--model", "depth", status=2)
    assert "takes no --z-samples" in get_error_line("translate", *depth_arguments, "--z-samples", 2, status=2)
    assert "takes no --guide" in get_error_line("translate", *depth_arguments, "--model", "monet", status=2)
    assert "takes no --keep-holes" in get_error_line("translate", "photo.png", "--keep-holes", status=2)
    assert "'corner' or 'centre'" in get_error_line("translate", *depth_arguments, "--protocol", "center", status=2)
    assert "belongs in --guide" in get_error_line("translate", "photo.png", "--guide", "depth.png")
    draw_ellipse(np.random.default_rng(0), sketch=True, side=96).resize((128, 96)).save("sketch.png")
    assert "line drawing" in get_error_line("translate", "sketch.png", *depth_arguments[1:])
    Path("pose.json").write_text("{}")
    assert "pose.json: keypoints need a pose model" in get_error_line("translate", "depth.png", "--guide", "pose.json")


def test_a_paper_model_takes_odd_sizes_and_holes(depth_runs):
    depth = np.where(SMALL == 2000, 0, SMALL)
    (result,) = guidegan_cli.load(depth_runs["paper"]).translate(depth, guide=PHOTO[:-3, :-5])
    assert result.shape == (93, 123) and 700 < result.min() <= result.max() < 3300

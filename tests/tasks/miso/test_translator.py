import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.interpolate import RegularGridInterpolator
from scipy.ndimage import uniform_filter1d

import guidegan_cli
from guidegan_cli.media.image_grid import CAPTION_HEIGHT, GAP
from guidegan_cli.tasks.miso.interpolation import interpolate_grid_styles, interpolate_loop_styles
from guidegan_cli.tasks.miso.renderer import StyleRenderer
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import read_pixels


@pytest.fixture(scope="module")
def monet():
    return guidegan_cli.load("monet", "cpu")


def translate_to_paths(*args):
    return [path for result in run_cli_json("translate", *args)["results"] for path in result["outputs"]]


def test_eight_clearly_different_paintings_of_the_photos_size(photo):
    (result,) = run_cli_json("translate", photo, "--z-samples", 8)["results"]
    paintings = [read_pixels(path) for path in result["outputs"]]
    assert [painting.shape for painting in paintings] == [(100, 150, 3)] * 8
    assert min(np.abs(first - second).mean() for first, second in combinations(paintings, 2)) > 8
    for painting in paintings:
        assert np.corrcoef(painting.mean(2).ravel(), read_pixels(photo).mean(2).ravel())[0, 1] > 0.5
        assert 50 < painting.mean() < 205
    assert Image.open(result["grid"]).width > 3 * 150


def test_the_api_agrees_with_the_command_for_every_kind_of_input(photo, monet):
    expected = read_pixels(translate_to_paths(photo, "--seed", 3, "--device", "cpu")[0])
    for source in (photo, str(photo), Image.open(photo), np.array(Image.open(photo)), read_pixels(photo) / 255):
        assert np.array_equal(monet.translate(source, seed=3)[0], expected)
    assert np.abs(read_pixels(monet.translate(photo, seed=3, z_samples=5)[0]) - expected).max() <= 1
    assert np.abs(read_pixels(monet.translate(photo, seed=5)[0]) - expected).mean() > 3


def test_the_api_leaves_torchs_global_state_alone(photo):
    state = torch.get_rng_state()
    guidegan_cli.load().translate(photo)
    assert torch.equal(torch.get_rng_state(), state) and torch.is_grad_enabled()


@given(st.sampled_from(["fast", "paper"]), st.integers(1, 200), st.integers(1, 200))
def test_any_size_comes_back_the_same_size(miso_runs, arch, width, height):
    (result,) = guidegan_cli.load(miso_runs[arch]).translate(Image.new("RGB", (width, height), "teal"))
    assert result.size == (width, height)


@given(st.integers(1, 10**5), st.integers(1, 10**5))
def test_the_networks_work_is_bounded_whatever_the_size(monet, width, height):
    assert (
        np.prod(StyleRenderer(monet.model.a.generator, monet.model.spec.network).get_working_size((height, width)))
        < 5_000_000
    )


def test_a_references_palette_carries_over(photo, monet):
    source = read_pixels(photo).mean(2, keepdims=True) / 255 * 0.6 + 0.2
    warm, cool = monet.translate(photo, style=[source * [1.1, 0.9, 0.7], source * [0.7, 0.9, 1.1]])
    warmth = [(read_pixels(image)[..., 0] - read_pixels(image)[..., 2]).mean() for image in (warm, cool)]
    assert warmth[0] > 15 and warmth[1] < -15


def test_dark_input_stays_dark_but_not_black(monet):
    night = np.zeros((256, 256, 3), np.uint8)
    night[200:220, 100:160] = 255, 200, 90
    assert all(4 < read_pixels(painting)[:150].mean() < 40 for painting in monet.translate(night, z_samples=8))


def test_a_mast_leaves_no_streaks_in_a_flat_sky(monet):
    sky = np.full((384, 384, 3), (35, 50, 85), np.uint8)
    sky[-40:] = 120, 110, 100
    scene = sky.copy()
    scene[:-40, 186:198] = 220, 200, 150
    # The strokes depend on the position alone, so those of the empty sky cancel.
    with_mast, empty = (np.stack(monet.translate(x, z_samples=8))[:, 32:300].mean((1, 3)) for x in (scene, sky))
    columns = with_mast - empty
    ripples = uniform_filter1d(columns, 8) - uniform_filter1d(columns, 32)
    assert ripples[:, np.r_[90:165, 220:295]].std(1).mean() < 1.5  # gray levels; at 1.7 they can be seen


def test_directions_go_by_name_or_letter(photo):
    default, to_a, to_photo, to_b = (
        read_pixels(translate_to_paths(photo, *options)[0])
        for options in ([], ["--to", "A"], ["--to", "photo"], ["--to", "b"])
    )
    assert np.array_equal(default, to_a) and np.array_equal(to_photo, to_b) and not np.array_equal(to_a, to_b)
    assert "'monet' (a) or 'photo' (b)" in get_error_line("translate", photo, "--to", "dog", status=2)


def test_transparency_is_kept(photo, monet):
    image = Image.open(photo)
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    assert np.array_equal(monet.translate(image)[0].getchannel("A"), image.getchannel("A"))


def test_a_directory_keeps_its_layout_and_survives_a_bad_file(photo):
    Path("in/deep").mkdir(parents=True)
    for name in ("a.png", "a.JPG", "deep/[red]猫 1.png"):
        shutil.copy(photo, Path("in", name))
    Path("in/[bold]bad.png").write_bytes(b"junk")
    assert "in/[bold]bad.png: not an image" in get_error_line("translate", "in", "--out", "in/out")
    written = sorted(str(path.relative_to("in/out")) for path in Path("in/out").rglob("*.png"))
    assert written == ["a-2_monet.png", "a_monet.png", "deep/[red]猫 1_monet.png"]
    assert len({Path("in/out", name).read_bytes() for name in written}) == 1
    again = run_cli_json("translate", "in", "--out", "in/out", status=1)
    assert (len(again["results"]), [item["input"] for item in again["failed"]]) == (3, ["in/[bold]bad.png"])


def test_nothing_is_overwritten(photo):
    assert translate_to_paths(photo) + translate_to_paths(photo) == [
        "translated/photo_monet.png",
        "translated/photo-2_monet.png",
    ]
    shutil.copy(photo, "style.png")
    for command in ("translate", "interpolate"):
        for out in ("translated/../photo.png", "style.png"):
            assert "is an input" in get_error_line(command, photo, "--style", "style.png", "--out", out, status=2)
    assert photo.read_bytes() == Path("style.png").read_bytes()


def test_out_is_a_file_only_with_a_file_suffix(photo):
    assert Image.open(translate_to_paths(photo, "--out", "one.jpg")[0]).format == "JPEG"
    assert translate_to_paths(photo, "--out", "v1.2") == ["v1.2/photo_monet.png"]
    assert translate_to_paths(photo, "--out", "two.png", "--z-samples", 2) == ["two_1.png", "two_2.png"]
    assert "cannot write '.mp4'" in get_error_line("translate", photo, "--out", "x.mp4", status=2)
    assert "2 inputs" in get_error_line("translate", photo, "one.jpg", "--out", "x.png", status=2)
    assert "cannot be written" in get_error_line("translate", photo, "--out", "one.jpg/below")


def test_errors_name_missing_inputs(photo):
    Path("empty").mkdir()
    assert "gone.png: cannot be read: No such file" in get_error_line("translate", "gone.png")
    assert "gone.png" in get_error_line("translate", photo, "--style", "gone.png")
    assert "empty: holds no images" in get_error_line("translate", "empty")
    assert "(depth, monet, painting)" in get_error_line("translate", photo, "--model", "manet")


def test_grid_codes_are_bilinear():
    corners = torch.randn(4, 7)
    points = [(y, x) for y in np.linspace(0, 1, 3) for x in np.linspace(0, 1, 5)]
    expected = RegularGridInterpolator(([0, 1], [0, 1]), corners.view(2, 2, 7).numpy())(points)
    assert np.allclose(interpolate_grid_styles(corners, 5, 3), expected, atol=1e-6)


def test_the_walk_is_a_closed_loop_of_even_steps():
    codes = interpolate_loop_styles(torch.tensor([[0.0, 0], [1, 0], [0, 1], [1, 1]]), 12)
    torch.testing.assert_close((codes - codes.roll(1, 0)).norm(dim=1), torch.full([12], 1 / 3))


def test_the_grids_corners_are_translates_styles(photo, monet):
    grid = read_pixels(monet.interpolate(photo, grid="2x2", style=photo, seed=2))
    for index, corner in enumerate(monet.translate(photo, style=photo, z_samples=4, seed=2)):
        row, column = divmod(index, 2)
        top, left = (row + 1) * (GAP + CAPTION_HEIGHT) + row * 100, GAP + (column + 1) * (150 + GAP)
        assert np.abs(grid[top : top + 100, left : left + 150] - read_pixels(corner)).max() <= 1


def test_interpolate_works_without_arguments():
    result = run_cli("interpolate", "--frames", 8, "--grid", "3x2")
    assert "scikit-image" in result.stderr
    assert result.stdout.split() == ["interpolation.png", "interpolation.gif"]
    animation = Image.open("interpolation.gif")
    assert (animation.n_frames, animation.info["loop"]) == (8, 0)


@pytest.mark.parametrize("options", [["--grid", "5"], ["--grid", "99x99"], ["--frames", 1], ["--style", "x"] * 5])
def test_interpolate_rejects_invalid_options_before_writing(options):
    get_error_line("interpolate", *options, status=2)
    assert not list(Path().iterdir())


def test_demo():
    record = run_cli_json("demo")
    assert [len(result["outputs"]) for result in record["results"]] == [8, 8, 8, 2, 8, 8, 8, 1]
    assert all(Path(path).parent == Path("demo") for result in record["results"] for path in result["outputs"])

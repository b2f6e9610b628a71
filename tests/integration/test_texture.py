import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage
from skimage import data
from skimage.color import rgb2lab
from skimage.morphology import thin

import guidegan_cli
from guidegan_cli.media.sketch import extract_sketch, is_line_drawing
from guidegan_cli.ops.color import lab_to_rgb, rgb_to_lab
from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.tasks.texture.architectures import PaperTextureArchitecture, PatchMaps
from guidegan_cli.tasks.texture.layouts import find_sketch_records
from guidegan_cli.tasks.texture.patches import Patch, Square, compute_region_labels, find_interior_square, sample_square
from guidegan_cli.tasks.texture.strokes import thin_strokes, trace_sketch
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import read_pixels, write_ellipses
from tests.helpers.training import TINY_PAIRED

COLORS = {"red": (190, 20, 20), "green": (20, 160, 40), "blue": (30, 40, 190), "grey": (90, 90, 90)}


def draw_outline(side=128, pen=1, ink="black", paper="white", box=(0.15, 0.2, 0.85, 0.8)):
    image = Image.new("RGBA", (side, side), paper)
    margins = np.array([-1, -1, 1, 1]) * pen / 2
    ImageDraw.Draw(image).ellipse(list(np.multiply(box, side) + margins), outline=ink, width=pen)
    return image


@pytest.fixture(autouse=True)
def files():
    draw_outline().save("sketch.png")
    for name, color in COLORS.items():
        Image.new("RGB", (70, 50), color).save(f"{name}.png")


def test_four_patches_give_four_matching_results(texture_runs):
    guides = [option for name in COLORS for option in ("--guide", f"{name}.png")]
    (result,) = run_cli_json("translate", "sketch.png", *guides, "--model", texture_runs["fast"])["results"]
    for path, color in zip(result["outputs"], COLORS.values(), strict=True):
        assert read_pixels(path).shape == (128, 128, 3)
        assert np.abs(read_pixels(path)[54:74, 54:74].mean((0, 1)) - color).max() < 40
        assert read_pixels(path)[:8, :8].mean() > 225
    assert Path(result["grid"]).exists()


def test_placed_patches_share_one_result(texture_runs):
    model = guidegan_cli.load(texture_runs["fast"])
    (result,) = model.translate("sketch.png", guide=["red.png", "blue.png"], at=[(40, 64, 24), (88, 64, 24)])
    assert (read_pixels(result)[64, 40].argmax(), read_pixels(result)[64, 88].argmax()) == (0, 2)


def test_large_sketch_keeps_a_pattern_finer_than_the_networks_pixels(texture_runs):
    stripes = np.repeat(np.tile(np.uint8([[40], [40], [200], [200]]), (16, 3))[None], 64, 0)
    (result,) = guidegan_cli.load(texture_runs["fast"]).translate(
        draw_outline(256, 2), guide=stripes, at=[(128, 128, 64)]
    )
    amplitudes = np.abs(np.fft.rfft(read_pixels(result)[128, 64:192, 0]))
    assert amplitudes[4:].argmax() + 4 == 128 / 4


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_results_are_opaque_and_of_the_sketchs_size(texture_runs, arch):
    model = guidegan_cli.load(texture_runs[arch])
    sketch = draw_outline(300, pen=3, paper=(0, 0, 0, 0)).resize((300, 170))
    (result,) = model.translate(sketch, guide=Image.new("RGB", (1, 1)), at=[(0, 170, 1), (300, 0, 300)])
    assert (result.size, result.mode) == ((300, 170), "RGB")


@pytest.mark.parametrize(
    ("source", "options", "message", "status"),
    [
        ("photo.png", [], "looks like a photo", 1),
        ("grey.png", [], "has no lines", 1),
        ("sketch.png", ["--at", "200,5,20"], "128×128", 1),
        ("sketch.png", ["--at", "5,5"], "X,Y,SIZE", 2),
        ("sketch.png", ["--guide", "red.png", *["--at", "5,5,5"] * 3], "one --at for each", 2),
        ("sketch.png", ["--out", "red.png"], "would be overwritten", 2),
    ],
)
def test_invalid_use_is_named(texture_runs, photo, source, options, message, status):
    command = ["translate", source, "--guide", "red.png", "--model", texture_runs["fast"], *options]
    assert message in get_error_line(*command, status=status)


@pytest.mark.parametrize(
    "look",
    [
        {"side": 2000},
        {"side": 512, "pen": 14},
        {"side": 400, "pen": 3, "ink": (150, 150, 150), "paper": (210, 205, 190)},
        {"side": 256, "pen": 2, "ink": "white", "paper": "black"},
        {"side": 256, "pen": 2, "ink": "blue", "paper": (0, 0, 0, 0)},
    ],
)
def test_stroke_map_ignores_stroke_width_and_colors(look):
    assert is_line_drawing(draw_outline(**look))
    found, expected = trace_sketch(draw_outline(**look), 128), trace_sketch(draw_outline(), 128)
    assert found.sum() / expected.sum() == pytest.approx(1, abs=0.25)
    for first, second in [(found, expected), (expected, found)]:
        assert ndimage.distance_transform_edt(first == 0)[second > 0].max() <= 2


def test_a_photos_sketch_follows_its_outline():
    photo = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(photo).circle((128, 128), 80, (235, 230, 225))
    rows, columns = np.nonzero(read_pixels(extract_sketch(photo))[..., 0] == 0)
    assert np.abs(np.hypot(rows - 128, columns - 128) - 80).max() < 2.5
    assert len(rows) > 0.85 * 2 * np.pi * 80
    assert not any(is_line_drawing(Image.fromarray(sample())) for sample in (data.astronaut, data.chelsea, data.coffee))


@given(st.floats(0.02, 0.55), st.floats(0.02, 0.55), st.integers(10, 40))
def test_the_patch_goes_inside_an_outline_wherever_it_is_even_with_a_gap(left, top, gap):
    stroke_map = trace_sketch(draw_outline(box=(left, top, left + 0.42, top + 0.42)), 128)
    inside = ndimage.binary_fill_holes(stroke_map)
    stroke_map[int(128 * top) + gap :][:4] = 0
    assert inside[find_interior_square(stroke_map).window].mean() > 0.97


@given(st.integers(0, 1000))
def test_training_patches_are_20_to_40_pixels_wide_and_on_the_object(seed):
    mask = np.zeros((128, 128), bool)
    mask[70:, 10:60] = True
    square = sample_square(mask, np.random.default_rng(seed))
    assert 20 <= square.width <= 40
    assert mask[square.window].sum() >= 0.94 * square.width**2


def test_a_patch_repeats_as_numpy_mirrors_and_stops_at_a_line():
    patch = Patch(Square(9, 3, 5), np.random.default_rng(0).integers(0, 255, (5, 5, 3), np.uint8))
    assert np.array_equal(patch.tile(32, "mirror"), np.pad(patch.pixels, [(3, 24), (9, 18), (0, 0)], "symmetric"))
    stroke_map = np.zeros((128, 128), np.uint8)
    stroke_map[:, 30] = 254
    owners = compute_region_labels(stroke_map, [Patch(Square(left, 60, 5), patch.pixels) for left in (5, 120)])
    assert not owners[:, :29].any() and owners[:, 32:].all()


def test_the_paper_works_in_lab():
    architecture, red = PaperTextureArchitecture(), np.full((4, 4, 3), (255, 0, 0), np.uint8)
    stroke_map = np.zeros((8, 8), np.uint8)
    _, guide = architecture.prepare_inputs(
        hwc_to_nchw(stroke_map), PatchMaps.from_patches(stroke_map, [Patch(Square(0, 4, 4), red)], "mirror")
    )
    assert guide[0, :, 5, 1].tolist() == pytest.approx([53.24 / 50 - 1, 80.09 / 128, 67.20 / 128, 1], abs=1e-3)
    assert guide[0, :, 1, 5].tolist() == [1, 1, 1, -1]


@given(st.integers(0, 1000))
def test_lab_and_thinning_are_scikit_images(seed):
    colors = np.random.default_rng(seed).integers(0, 256, (24, 24, 3), np.uint8)
    lab = rgb_to_lab(hwc_to_nchw(colors))
    assert np.allclose(np.add(nchw_to_hwc(lab).numpy(), [1, 0, 0]) * [50, 128, 128], rgb2lab(colors), atol=0.01)
    assert np.array_equal(nchw_to_hwc(lab_to_rgb(lab)), colors)
    blots = ndimage.uniform_filter(colors[..., 0], 4) > 128
    assert np.array_equal(thin_strokes(hwc_to_nchw(blots), 12)[0, 0], thin(blots))


def test_each_layout_gives_a_sketch_and_its_photo(texture_dataset):
    both = Image.open(texture_dataset / "train/0.png")
    sketch, photo = both.crop((0, 0, 32, 32)), both.crop((32, 0, 64, 32))
    for path, image in {
        "swapped/0.png": ImageOps.mirror(both),
        "gan/train_img/a/0.png": photo,
        "gan/train_skg/a/0.png": sketch,
    }.items():
        Path(path).parent.mkdir(parents=True)
        image.save(path)
    for root, change in [
        (texture_dataset, Image.Image.copy),
        (Path("swapped"), ImageOps.mirror),
        (Path("gan"), Image.Image.copy),
    ]:
        found = find_sketch_records(root, "train")[0][0].read()
        assert np.array_equal([change(image) for image in found], [sketch, photo])
    Path("wide").mkdir()
    photo.resize((128, 64)).save("wide/0.png")
    assert "drawn from" in find_sketch_records(Path("wide"), "train")[1]


def test_a_plain_directory_trains_past_a_corrupt_and_a_blank_photo(miso_dataset):
    write_ellipses(Path("photos"), count=2)
    Path("photos/cut.jpg").write_bytes(b"cut")
    shutil.copy("grey.png", "photos")
    messages = run_cli("train", "texture", "--data", "photos", "--steps", 2, *TINY_PAIRED).stderr
    assert "drawn from their edges" in messages and messages.count("cut.jpg") == 1 and "grey.png" in messages
    assert "unpaired domains" in get_error_line("train", "texture", "--data", miso_dataset)

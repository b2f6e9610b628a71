"""Depth keeps its values, whichever way its file marks holes, the sky and the depth channel."""

import numpy as np
import OpenEXR
import pytest
from PIL import Image, ImageDraw

import guidegan_cli
from guidegan_cli import GuideganError

DEPTH = np.full((48, 64), 3, np.float32)
DEPTH[12:36, 16:40] = np.linspace(1, 1.5, 24)
GUIDE = np.where(DEPTH[..., None] < 3, (200, 60, 40), (90, 120, 160)).astype(np.uint8)
HOLES = np.zeros(DEPTH.shape, bool)
HOLES[4:9, 48:56] = True
MILLIMETERS = np.rint(1000 * DEPTH).astype(np.uint16)


@pytest.fixture(scope="module")
def translator():
    return guidegan_cli.load("depth", "cpu")


@pytest.mark.parametrize(
    ("depth", "options"),
    [
        pytest.param(np.where(HOLES, 65535, MILLIMETERS), {}, id="maximum"),
        pytest.param(np.where(HOLES, 9999, MILLIMETERS), {"invalid": 9999}, id="invalid"),
        pytest.param(np.ma.array(np.where(HOLES, 7, MILLIMETERS), mask=HOLES), {}, id="masked"),
        pytest.param(np.where(HOLES, -1, MILLIMETERS.astype(np.int32)), {}, id="negative"),
    ],
)
def test_hole_markers_are_filled(translator, depth, options):
    (output,) = translator.translate(depth, guide=GUIDE, **options)
    assert output.dtype == depth.dtype
    np.testing.assert_array_equal(output[~HOLES], MILLIMETERS[~HOLES])
    np.testing.assert_allclose(output[HOLES], 3000, rtol=0.02)


def test_keep_holes_upsamples_the_mask(translator):
    mask = HOLES[2::4, 2::4]
    (output,) = translator.translate(np.ma.array(DEPTH[2::4, 2::4], mask=mask), guide=GUIDE, keep_holes=True)
    np.testing.assert_array_equal(output.mask, mask.repeat(4, 0).repeat(4, 1))


def test_far_plane_is_not_blended_with_the_scene(translator):
    (output,) = translator.translate(np.where(DEPTH < 3, DEPTH, 1e10)[2::4, 2::4], guide=GUIDE)
    is_sky = output == np.float32(1e10)
    assert (is_sky == (DEPTH == 3)).mean() > 0.97
    assert 0.95 < output[~is_sky].min() < output[~is_sky].max() < 1.55


@pytest.mark.parametrize(
    ("expected", "options"),
    [
        pytest.param(DEPTH - 2, {}, id="inferred"),
        pytest.param(3 - DEPTH, {"relative": True}, id="zero background"),
        pytest.param(2 - DEPTH, {"relative": True}, id="constant negative background"),
    ],
)
def test_relative_depth_keeps_nonpositive_values(translator, expected, options):
    (output,) = translator.translate(expected[2::4, 2::4], guide=GUIDE, **options)
    assert np.median(np.abs(output - expected)[expected <= 0]) < 0.03


def test_multipart_exr_uses_the_depth_part(translator, tmp_path):
    parts = [OpenEXR.Part({}, {"Z": values}, name) for name, values in [("Mist", DEPTH / 10), ("Depth", DEPTH)]]
    OpenEXR.File(parts).write(str(tmp_path / "input.exr"))
    np.testing.assert_array_equal(translator.translate(tmp_path / "input.exr", guide=GUIDE)[0], DEPTH)


def test_exr_data_window_keeps_its_position(translator, tmp_path):
    corners = {"dataWindow": [(8, 4), (47, 39)], "displayWindow": [(0, 0), (63, 47)]}
    header = {name: tuple(np.array(points, np.int32)) for name, points in corners.items()}
    OpenEXR.File(header, {"Z": DEPTH[4:40, 8:48].copy()}).write(str(tmp_path / "input.exr"))
    expected = np.zeros_like(DEPTH)
    expected[4:40, 8:48] = DEPTH[4:40, 8:48]
    (result,) = translator.translate_files(tmp_path / "input.exr", tmp_path / "out.npy", guide=GUIDE, keep_holes=True)
    np.testing.assert_array_equal(np.load(result.outputs[0]), expected)


def test_masked_holes_stay_holes_in_a_file(translator, tmp_path):
    pixels = np.dstack([(80 * DEPTH).astype(np.uint8), np.where(HOLES, 0, 255).astype(np.uint8)])
    Image.fromarray(pixels).save(tmp_path / "input.png")
    (result,) = translator.translate_files(tmp_path / "input.png", tmp_path / "out.png", guide=GUIDE, keep_holes=True)
    with Image.open(result.outputs[0]) as output:
        np.testing.assert_array_equal(output, np.where(HOLES, 0, pixels[..., 0]))


def test_int32_is_written_as_pfm_only_if_lossless(translator, tmp_path):
    np.save(tmp_path / "small.npy", MILLIMETERS.astype(np.int32))
    (result,) = translator.translate_files(tmp_path / "small.npy", tmp_path / "small.pfm", guide=GUIDE)
    with Image.open(result.outputs[0]) as output:
        np.testing.assert_array_equal(output, MILLIMETERS)

    np.save(tmp_path / "large.npy", MILLIMETERS.astype(np.int32) + 2**24)
    (result,) = translator.translate_files(tmp_path / "large.npy", tmp_path / "large.pfm", guide=GUIDE)
    assert "cannot hold this int32 depth" in result.error
    assert not (tmp_path / "large.pfm").exists()


@pytest.mark.parametrize("stroke_width", [1, 6])
def test_sketch_with_a_fabric_guide_suggests_a_texture_model(translator, stroke_width):
    sketch = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(sketch).ellipse((40, 60, 220, 200), outline="black", width=stroke_width)
    with pytest.raises(GuideganError, match="texture model"):
        translator.translate(sketch, guide=GUIDE)

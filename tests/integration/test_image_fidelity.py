"""Images are read as a viewer displays them, whatever their sample type and metadata."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import guidegan_cli
from guidegan_cli.media.images import read_image

RGB = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
RGB[0, :2] = [[0], [255]]
GRAY = RGB[..., 0]
GRAY_AS_RGB = np.dstack([GRAY] * 3)
GRAY_16 = GRAY.astype(np.uint16) * 257
# Linear Display P3 to linear sRGB, from CSS Color 4's matrices.
P3_TO_SRGB = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])


@pytest.fixture(scope="module")
def translator():
    return guidegan_cli.load("monet", "cpu")


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        pytest.param(np.rint(GRAY / 255 * 4095).astype(np.uint16), {"bitspersample": 12}, GRAY_AS_RGB, id="12-bit"),
        pytest.param(65535 - GRAY_16, {"photometric": "miniswhite"}, GRAY_AS_RGB, id="miniswhite"),
        pytest.param(np.rint(GRAY / 255 * 2048 - 1024).astype(np.int16), {}, GRAY_AS_RGB, id="signed"),
        pytest.param(RGB / np.float32(255), {"photometric": "rgb"}, RGB, id="float32"),
        pytest.param(
            np.moveaxis(RGB, 2, 0).astype(np.uint16) * 257,
            {"photometric": "rgb", "planarconfig": "separate"},
            RGB,
            id="planar",
        ),
    ],
)
def test_tiff_samples_are_scaled_to_their_range(tmp_path, values, options, expected):
    tifffile.imwrite(tmp_path / "input.tif", values, **options)
    np.testing.assert_array_equal(read_image(tmp_path / "input.tif"), expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("valid.webp", {"lossless": True}),
        ("invalid_exif.webp", {"lossless": True, "exif": b"Exif\0\0not a TIFF header"}),
        ("invalid_exif.png", {"exif": b"Exif\0\0not a TIFF header"}),
        ("invalid_icc.png", {"icc_profile": b"not a profile"}),
    ],
)
def test_file_translates_as_its_pixels_do(translator, tmp_path, name, options):
    Image.fromarray(RGB).save(tmp_path / name, **options)
    np.testing.assert_array_equal(translator.translate(tmp_path / name)[0], translator.translate(RGB)[0])


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "bmp", "gif", "ppm", "jp2", "avif", "heic"])
def test_every_input_format_is_decoded(tmp_path, suffix):
    Image.new("RGB", (48, 32), (200, 120, 40)).save(tmp_path / f"input.{suffix}")
    np.testing.assert_allclose(read_image(tmp_path / f"input.{suffix}"), np.full((32, 48, 3), (200, 120, 40)), atol=5)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "avif", "heic"])
def test_exif_orientation_is_applied_once(tmp_path, suffix):
    pixels, exif = np.zeros((32, 48, 3), np.uint8), Image.Exif()
    pixels[:16, :16], exif[0x0112] = 255, 6
    Image.fromarray(pixels).save(tmp_path / f"input.{suffix}", exif=exif.tobytes())
    np.testing.assert_array_equal(np.asarray(read_image(tmp_path / f"input.{suffix}")) > 127, np.rot90(pixels, -1) > 0)


def test_16_bit_transparent_color_stays_transparent(translator, tmp_path):
    values = np.full((32, 32), 20_000, np.uint16)
    values[:, 16:] = 20_001  # Both values round to the same uint8 value.
    Image.fromarray(values).save(tmp_path / "input.png", transparency=20_001)
    (output,) = translator.translate(tmp_path / "input.png")
    np.testing.assert_array_equal(output.getchannel("A"), 255 * (values == 20_000))


def test_masked_pixels_become_transparent(translator):
    mask = RGB[..., [0, 0, 0]] < 100
    (output,) = translator.translate(np.ma.array(RGB, mask=mask))
    np.testing.assert_array_equal(output.getchannel("A"), 255 * ~mask[..., 0])


def test_heic_display_p3_is_converted_to_srgb(tmp_path):
    color = (200, 90, 60)
    nclx = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 6, "full_range_flag": 1}
    Image.new("RGB", (64, 64), color).save(tmp_path / "input.heic", quality=-1, save_nclx_profile=True, **nclx)
    linear = P3_TO_SRGB @ ((np.array(color) / 255 + 0.055) / 1.055) ** 2.4
    expected = 255 * (1.055 * linear ** (1 / 2.4) - 0.055)
    np.testing.assert_allclose(read_image(tmp_path / "input.heic").getpixel((32, 32)), expected, atol=2)


def test_seed_none_is_the_default_seed(translator):
    np.testing.assert_array_equal(translator.translate(RGB, seed=None)[0], translator.translate(RGB, seed=0)[0])

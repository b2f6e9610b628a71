from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.image_writing import encode_png
from guidegan_cli.media.images import read_image
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.ops.conversion import image_to_uint8, uint8_to_image
from guidegan_cli.tasks.miso.upsampling import GuidedFilterUpsampler
from tests.helpers.data import read_pixels

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
STORED = {  # how a camera stores an upright image under each EXIF orientation
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.swapaxes(0, 1),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(RGB, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_images_are_turned_upright(orientation, name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).save(name, exif=exif)
    assert np.array_equal(read_image(name), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(name):
    Image.fromarray(RGB[..., 0].astype(np.uint16) * 257).save(name)
    assert np.array_equal(read_image(name), RGB[..., :1].repeat(3, 2))


@pytest.mark.parametrize("mode", ["RGBA", "CMYK"])
def test_other_modes_give_the_same_colors(mode):
    Image.fromarray(RGB).convert(mode).save("a.tif")
    assert np.array_equal(read_image("a.tif"), RGB)


def test_an_embedded_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.fromarray(RGB[..., ::-1]).save("a.png", icc_profile=swapped)
    assert np.abs(read_pixels(read_image("a.png")) - RGB).max() <= 1


@pytest.mark.parametrize("array", [RGB, RGB / 255, RGB.astype(np.uint16) * 257])
def test_arrays_of_each_type_agree(array):
    assert np.array_equal(read_image(array), RGB)


@pytest.mark.parametrize("array", [RGB * 1.0, RGB / 127.5 - 1, RGB.transpose(2, 0, 1), RGB * np.nan, RGB.astype(int)])
def test_an_ambiguous_array_is_rejected(array):
    with pytest.raises(GuideganError, match="must be"):
        read_image(array)


@pytest.mark.parametrize("kept", [0, 20, 2000])
def test_a_truncated_file_is_named(photo, kept):
    photo.write_bytes(photo.read_bytes()[:kept])
    with pytest.raises(GuideganError, match=r"photo\.png"):
        read_image(photo)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 5, 4), (100_000, 1, 3), (1, 100_000, 3), (3000, 2), (100_000, 1)])
def test_noise_of_any_shape_fits_in_a_png(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    Path("a.png").write_bytes(encode_png(noise))
    assert np.array_equal(Image.open("a.png"), noise)
    assert Path("a.png").read_bytes()[-8:-4] == b"IEND"


def test_a_failed_write_leaves_the_old_file_alone():
    Path("kept").write_text("old")
    with (
        pytest.raises(GuideganError, match="No space"),
        OutputFile(Path("kept"), overwrite=True).stage() as temporary_path,
    ):
        temporary_path.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("kept", "old")]


def test_enlarging_restores_detail_only_where_the_result_follows_the_input():
    full = read_image(get_sample_photo_paths()[1])
    small = full.resize((150, 100))

    def upsample(result):
        return uint8_to_image(
            GuidedFilterUpsampler(image_to_uint8(full), image_to_uint8(small))(image_to_uint8(result))
        )

    def compute_mse(image):
        return np.square(read_pixels(image) - read_pixels(full)).mean()

    assert compute_mse(upsample(small)) < 0.4 * compute_mse(small.resize(full.size))
    assert np.ptp(read_pixels(upsample(Image.new("RGB", small.size, (90, 90, 90))))) == 0
    inverted = ImageOps.invert(small)
    assert np.abs(read_pixels(upsample(inverted)) - read_pixels(inverted.resize(full.size))).max() <= 1


def test_a_profile_of_another_color_space_is_ignored():
    Image.fromarray(RGB).save("a.png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes())
    assert np.array_equal(read_image("a.png"), RGB)


def test_postscript_is_never_interpreted():
    Image.fromarray(RGB).save("a.png", "EPS")
    with pytest.raises(GuideganError, match="not an image in a known format"):
        read_image("a.png")

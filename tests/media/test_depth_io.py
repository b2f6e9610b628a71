import struct
from pathlib import Path

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.colormap import colorize_depth
from guidegan_cli.media.depth.io import read_depth, write_depth

MILLIMETERS = np.random.default_rng(0).integers(1, 65536, (6, 9), dtype=np.uint16)
METERS = MILLIMETERS / np.float32(1000)
STORED_TYPES = [
    *((suffix, dtype) for suffix in (".png", ".pgm", ".jp2", ".tif", ".NPY") for dtype in ("uint8", "uint16")),
    *((suffix, "float32") for suffix in (".tiff", ".pfm", ".exr", ".npy")),
    (".exr", "float16"),
    (".tif", "float64"),
    (".npy", "int32"),
]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def write_exr(path, channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(path)


@pytest.mark.parametrize(("suffix", "dtype"), STORED_TYPES)
@given(st.data())
def test_values_and_type_survive_every_format(suffix, dtype, data):
    depth = data.draw(arrays(dtype, array_shapes(min_dims=2, max_dims=2, max_side=6)))
    depth[0, 0] = 1
    write_depth(depth, OutputFile(Path(f"map{suffix}"), overwrite=True))
    assert_same(read_depth(f"map{suffix}"), depth)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif", ".jp2", ".pfm"])
def test_pillow_agrees_in_both_directions(suffix):
    depth = METERS if suffix == ".pfm" else MILLIMETERS
    write_depth(depth, OutputFile(Path(f"ours{suffix}"), overwrite=True))
    assert np.array_equal(Image.open(f"ours{suffix}"), depth)
    Image.fromarray(depth).save(f"theirs{suffix}")
    assert_same(read_depth(f"theirs{suffix}"), depth)


def test_files_as_programs_save_them():
    thrice = np.stack([MILLIMETERS] * 3, -1)
    Path("rgb16.png").write_bytes(imagecodecs.png_encode(thrice))
    tifffile.imwrite("lzw.tif", MILLIMETERS, compression="lzw", byteorder=">")
    tifffile.imwrite("planes.tif", np.stack([MILLIMETERS] * 3), photometric="rgb", planarconfig="separate")
    np.save("batch.npy", np.asfortranarray(MILLIMETERS.astype(">u2"))[None, None])
    Image.fromarray(MILLIMETERS).save("png.tif", "PNG")
    Path("crlf.pgm").write_bytes(b"P5\r\n9 6\r\n65535\r\n" + MILLIMETERS.astype(">u2").tobytes())
    for name in ("crlf.pgm", "rgb16.png", "lzw.tif", "planes.tif", "batch.npy", "png.tif"):
        assert_same(read_depth(name), MILLIMETERS)
    write_exr("grey.exr", dict.fromkeys("RGB", METERS))
    write_exr("render.exr", {"R": METERS * 2, "G": METERS * 3, "Normal.Z": METERS * 4, "View.Depth.Z": METERS})
    Path("big-endian.pfm").write_bytes(b"Pf\n9 6\n1.0\n" + METERS[::-1].astype(">f4").tobytes())
    for name in ("grey.exr", "render.exr", "big-endian.pfm"):
        assert_same(read_depth(name), METERS)


def test_a_pgm_is_not_rescaled_by_its_maximum():
    Path("kinect.pgm").write_bytes(b"P5\n# raw\n2 1\n2047\n" + struct.pack(">2H", 700, 2047))
    assert read_depth("kinect.pgm").tolist() == [[700, 2047]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_it_is_to_photos(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(MILLIMETERS).save("turned.png", exif=exif)
    tifffile.imwrite("turned.tif", MILLIMETERS, extratags=[(274, "H", 1, orientation)])
    upright = np.asarray(ImageOps.exif_transpose(Image.open("turned.png")))
    assert_same(read_depth("turned.png"), upright)
    assert_same(read_depth("turned.tif"), upright)


def test_transparent_pixels_are_holes():
    Image.fromarray(np.array([[[9, 255], [9, 0]]], np.uint8)).save("cut.png")
    assert read_depth("cut.png").tolist() == [[9, None]]  # masked


@pytest.mark.parametrize("name", ["colours.png", "colours.jpg", "palette.png", "palette.tif"])
def test_false_colors_are_rejected_with_the_reason(name):
    image = colorize_depth(MILLIMETERS)
    (image.quantize() if "palette" in name else image).save(name)
    with pytest.raises(GuideganError, match=f"{name}: .*false colors"):
        read_depth(name)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tif", ".jp2", ".pfm", ".exr", ".npy"])
def test_a_truncated_file_is_named_in_one_message(suffix, capfd):
    path = Path(f"cut{suffix}")
    write_depth(np.random.default_rng(0).integers(1, 9999, (64, 64), dtype=np.uint16), OutputFile(path, overwrite=True))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(GuideganError, match=f"{path}: cannot be read"):
        read_depth(path)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.ones((5, 8, 8)), r"\(5, 8, 8\)"),
        (np.ones(4), r"\(4,\)"),
        (np.ones((4, 4), bool), "bool"),
        (np.array([[{}]]), "cannot be read"),
    ],
)
def test_arrays_that_are_not_depth(array, reason):
    np.save("odd.npy", array)
    with pytest.raises(GuideganError, match=f"odd.npy: .*{reason}"):
        read_depth("odd.npy")


def test_another_format_holds_the_values_or_rejects():
    write_depth(MILLIMETERS, OutputFile(Path("wider.exr"), overwrite=True))
    assert np.array_equal(read_depth("wider.exr"), MILLIMETERS)
    for depth in (METERS, MILLIMETERS.astype(np.int32) * 2):
        with pytest.raises(GuideganError, match="cannot hold this"):
            write_depth(depth, OutputFile(Path("narrow.png"), overwrite=True))
    assert not Path("narrow.png").exists()


def test_a_preview_has_black_holes_and_grows_lighter():
    grey = np.asarray(colorize_depth(np.array([[np.nan, 0, *range(1, 40)]])).convert("L"), int)[0]
    assert grey[:2].tolist() == [0, 0]
    assert (np.diff(grey[1:]) > 0).all()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("start", [b"\n\n\n", b" \n ", b"\r\n\t", b"#\n ", b"\n#\n", b"123"])
def test_first_values_that_look_like_header_are_values(line_end, start):
    values = start + b"A" + start + b"B"
    for lines, dtype in [([b"Pf", b"2 1", b"-1.0"], "<f4"), ([b"P5", b"# by 3", b"8 1", b"255"], "u1")]:
        Path("map").write_bytes(line_end.join([*lines, values]))
        assert np.array_equal(read_depth("map"), np.frombuffer(values, dtype)[None])

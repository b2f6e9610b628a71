"""Files as people save them give the clean file's result, in every command. Files past the limits are rejected."""

import json
import shutil
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from guidegan_cli.data.splits import split_holdout
from guidegan_cli.errors import GuideganError
from guidegan_cli.media.depth.io import read_depth
from guidegan_cli.media.images import read_image
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import read_pixels, write_ellipses
from tests.helpers.model_files import write_modified_model
from tests.helpers.training import TINY, assert_same_tensors

NAMES = ["a b.png", "[bold]x[red].PNG", "写真 é.png", "12:30.png", "deep/er/a.png", "same.png", "same.jpg"]
JUNK = [".DS_Store", "._same.png", "Thumbs.db", "@eaDir/same.png"]


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(path, "PNG", exif=exif)


LOSSLESS = [
    turned,
    lambda image, path: image.save(path, "WEBP", lossless=True),
    lambda image, path: image.convert("CMYK").save(path, "TIFF"),
    lambda image, path: image.quantize().save(path, "PNG"),
    lambda image, path: image.convert("RGBA").save(path, "TIFF", compression="tiff_lzw"),
    lambda image, path: path.write_bytes(imagecodecs.png_encode(np.asarray(image) * np.uint16(257))),
    lambda image, path: image.save(path, "HEIF", quality=-1, chroma=444, matrix_coefficients=0),
]


@pytest.fixture
def dataset_variants():
    """The same images in the same order: as plain PNG files, and in other formats under awkward names."""
    for directory in ("trainA", "trainB", "testA", "testB"):
        write_ellipses(Path("clean", directory), sketch=directory.endswith("A"), count=len(NAMES))
        paths = sorted(Path("messy", directory, name) for name in NAMES)
        for path in (*paths, *(Path("messy", directory, name) for name in JUNK)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"junk")
        for number, (path, save) in enumerate(zip(paths, LOSSLESS, strict=True)):
            save(Image.open(f"clean/{directory}/{number}.png"), path)


def test_train_translate_and_eval_give_the_clean_files_results(dataset_variants):
    for data in ("clean", "messy"):
        run_cli("train", "miso", "--data", data, "--steps", 2, "--out", f"{data}-run", *TINY)
    assert_same_tensors("clean-run/model.safetensors", "messy-run/model.safetensors")
    clean, messy = (run_cli_json("translate", f"{data}/testB", "--out", f"{data}-out") for data in ("clean", "messy"))
    for first, second in zip(clean["results"], messy["results"], strict=True):
        assert np.array_equal(read_pixels(*first["outputs"]), read_pixels(*second["outputs"]))
    options = ["--model", "clean-run", "--metrics", "l1_input,l1_diversity"]
    assert run_cli_json("eval", "miso", "--data", "messy", *options) == run_cli_json(
        "eval", "miso", "--data", "clean", *options
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_phones_heic_is_turned_once(photo, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    for name in ("a.png", "a.HEIC"):
        Image.open(photo).save(name, exif=exif.tobytes(), quality=95)
    assert np.abs(read_pixels(read_image("a.HEIC")) - read_pixels(read_image("a.png"))).mean() < 4


def test_a_name_is_never_markup_and_a_corrupt_file_is_named_once(photo):
    Path("in").mkdir()
    shutil.copy(photo, "in/good.png")
    Path("in/[bold]:smile:.png").write_bytes(photo.read_bytes()[:500])
    result = run_cli("translate", "in", status=1)
    assert result.stderr.count("in/[bold]:smile:.png") == 1
    assert result.stdout == "translated/good_monet.png\n"


def test_held_out_files_that_are_corrupt_stop_nothing(miso_dataset):
    shutil.copytree(miso_dataset, "data")
    (held_out,) = split_holdout(sorted(Path("data/trainA").iterdir()), 0.03)[1]
    held_out.write_bytes(b"junk")
    messages = run_cli("train", "miso", "--data", "data", "--steps", 2, *TINY).stderr
    assert messages.count(str(held_out)) == 1


def test_an_empty_domain_says_what_it_needs():
    write_ellipses(Path("data/trainA"))
    Path("data/trainB").mkdir()
    assert "data/trainB: holds no images. Each domain needs" in get_error_line("train", "miso", "--data", "data")


def test_a_panorama_that_the_format_cannot_hold_is_named():
    Image.new("RGB", (17_000, 3), "teal").save("wide.png")
    assert "Write a .png instead" in get_error_line("translate", "wide.png", "--out", "out.webp")
    assert Image.open(*run_cli_json("translate", "wide.png")["results"][0]["outputs"]).size == (17_000, 3)


def make_png_header(width, height):
    """Return a PNG's header, with none of its pixels."""

    def make_chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return b"\x89PNG\r\n\x1a\n" + make_chunk(b"IHDR" + struct.pack(">IIBxxxx", width, height, 8)) + make_chunk(b"IDAT")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("read", [read_image, read_depth])
@pytest.mark.parametrize("size", [(16_001, 16_000), (100_000, 100_000), (200_001, 1), (16_320, 12_240)])
def test_a_phones_200_megapixels_pass_and_more_is_rejected_unread(read, size):
    Path("big.png").write_bytes(make_png_header(*size))
    with pytest.raises(
        GuideganError, match="big.png: " + ("cannot be read" if size[1] == 12_240 else "past the limit")
    ):
        read("big.png")


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_a_small_model_file_cannot_ask_for_gigabytes():
    spec = {"arch": "paper", "network": {"width": 4}}
    path = write_modified_model(lambda header, _: header.update(task="depth", spec=spec))
    capped = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31,) * 2); import guidegan_cli.__main__"
    done = subprocess.run([sys.executable, "-c", capped, "info", path, "--json"], capture_output=True)
    assert "fewer weights than it declares" in json.loads(done.stdout)["error"]


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "PPM", "HEIF"]), st.randoms())
def test_a_damaged_file_is_read_or_rejected_with_an_error(tmp_path_factory, kind, rng):
    saved, path = BytesIO(), tmp_path_factory.getbasetemp() / "damaged.png"
    Image.linear_gradient("L").resize((24, 16)).save(saved, kind)
    content = bytearray(saved.getvalue())
    for _ in range(3):
        content[rng.randrange(min(len(content), 200))] = rng.randrange(256)
    path.write_bytes(content)
    for read in (read_image, read_depth):
        with suppress(GuideganError):
            assert np.asarray(read(path)).size

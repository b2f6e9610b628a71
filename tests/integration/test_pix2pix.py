import logging
import shutil
from pathlib import Path

import av
import imagecodecs
import numpy as np
import onnxruntime
import pytest
import tifffile
import torch
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio

import guidegan_cli
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.ops import tiling
from guidegan_cli.tasks.pix2pix.layouts import find_pairs
from guidegan_cli.tasks.pix2pix.linear_fit import fit_linear_filter
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.training import assert_same_tensors, patch_before_step, read_metrics

TINY = ["--set", "network.size=32", "--set", "network.width=0.25", "--set", "batch_size=4", "--device", "cpu"]
PHOTO = Image.open(get_sample_photo_paths()[1]).convert("RGB").resize((300, 200))


def apply_edit(image):
    sharpened = np.asarray(image.filter(ImageFilter.UnsharpMask(1, 80, 0))) / 255
    return Image.fromarray(np.rint(255 * sharpened[..., ::-1] ** 0.7).astype(np.uint8))


def iter_crops(count, side=48):
    rng = np.random.default_rng(0)
    for left, top in rng.integers((300 - side, 200 - side), size=(count, 2)).tolist():
        yield PHOTO.crop((left, top, left + side, top + side))


def save_image(image, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def write_edit_pairs(root, count=16):
    for index, crop in enumerate(iter_crops(count)):
        save_image(crop, Path(root, f"before/{index}.png"))
        save_image(apply_edit(crop), Path(root, f"after/{index}.png"))


def write_label_pairs(root):
    """Side by side: a flat label, and a texture that no filter of it could give."""
    for index, crop in enumerate(iter_crops(8)):
        save_image(Image.fromarray(np.hstack([np.full((48, 48, 3), 90, np.uint8), crop])), Path(root, f"{index}.png"))


@pytest.fixture(scope="module")
def edit_run(tmp_path_factory):
    root = tmp_path_factory.mktemp("pix2pix")
    write_edit_pairs(root / "pairs")
    messages = run_cli("train", "pix2pix", "--data", root / "pairs", "--out", root / "run", "--steps", 80, *TINY).stderr
    assert "from 'before' to 'after'" in messages and "the objective is 'regression'" in messages
    return root / "run"


def test_edit_generalizes_to_a_whole_photo(edit_run):
    (result,) = guidegan_cli.load(edit_run).translate(PHOTO)
    assert peak_signal_noise_ratio(np.asarray(apply_edit(PHOTO)), np.asarray(result)) > 32


def test_linear_fit_recovers_a_convolution():
    inputs, weight, bias = torch.randn(4, 3, 40, 40), torch.randn(1, 3, 5, 5), torch.tensor([0.3])
    fit = fit_linear_filter(inputs, torch.conv2d(inputs, weight, bias, padding=2))
    assert torch.allclose(fit.weight, weight, atol=1e-3) and torch.allclose(fit.bias, bias, atol=1e-3)
    assert fit.explained_variance == pytest.approx(1)


def test_eval_psnr_is_scikit_images(edit_run):
    save_image(PHOTO, "pairs/before/0.png")
    save_image(apply_edit(PHOTO), "pairs/after/0.png")
    record = run_cli_json("eval", "pix2pix", "--model", edit_run, "--data", "pairs", "--metrics", "psnr,l1")
    (result,) = guidegan_cli.load(edit_run).translate(PHOTO)
    for metrics, image in [(record["metrics"], result), (record["baselines"]["input"], PHOTO)]:
        expected = peak_signal_noise_ratio(np.asarray(apply_edit(PHOTO)), np.asarray(image))
        assert metrics["psnr"] == pytest.approx(expected, abs=0.01)


def test_edit_keeps_transparency_and_a_deeper_input(edit_run):
    model, transparent = guidegan_cli.load(edit_run), PHOTO.copy()
    transparent.putalpha(Image.linear_gradient("L").resize(PHOTO.size))
    (expected,), (result,) = model.translate_batch([PHOTO, transparent])
    assert np.array_equal(result, np.dstack([expected, transparent.getchannel("A")]))
    Path("deep.png").write_bytes(imagecodecs.png_encode(np.asarray(PHOTO) * np.uint16(257)))
    (record,) = run_cli_json("translate", "deep.png", "--model", edit_run)["results"]
    deep = imagecodecs.png_decode(Path(record["outputs"][0]).read_bytes())
    assert deep.dtype == np.uint16 and (deep % 257).any() and np.abs(deep / 257 - expected).max() < 0.6
    assert "cannot hold uint16" in get_error_line("translate", "deep.png", "--model", edit_run, "--out", "a.jpg")


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint16, 4095), (np.float32, -3.5)])
def test_single_channel_measurements_keep_their_type_and_range(dtype, scale):
    rng = np.random.default_rng(0)
    for index in range(6):
        signal = scale * gaussian_filter(rng.random((40, 56)), 1)
        for side, values in {"train_A": signal, "train_B": 0.5 * signal + 0.1 * scale}.items():
            Path("data", side).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(f"data/{side}/{index}.tif", values.astype(dtype))
    run_cli("train", "pix2pix", "--data", "data", "--out", "run", "--steps", 20, *TINY)
    (record,) = run_cli_json("translate", "data/train_A/5.tif", "--model", "run")["results"]
    result, expected = tifffile.imread(record["outputs"][0]), tifffile.imread("data/train_B/5.tif")
    assert (result.dtype, result.shape) == (dtype, (40, 56))
    assert np.abs(result.astype(float) - expected).mean() < abs(scale) / 2000
    PHOTO.save("photo.png")
    assert f"are uint8, but the model's are {dtype.__name__}" in get_error_line(
        "translate", "photo.png", "--model", "run"
    )


@pytest.mark.parametrize("backbone", ["none", "file"])
def test_synthesis_is_adversarial_and_resumes_exactly(backbone, backbone_file, monkeypatch):
    write_label_pairs("pairs")
    options = (
        "--data",
        "pairs",
        "--steps",
        3,
        *TINY,
        "--set",
        f"backbone={backbone_file if backbone == 'file' else 'none'}",
    )
    assert "the objective is 'adversarial'" in run_cli("train", "pix2pix", "--out", "whole", *options).stderr
    assert ("features" in read_metrics("whole")[0]) == (backbone == "file")
    with monkeypatch.context() as patch:
        patch_before_step(patch, 2, lambda _: 1 / 0)
        run_cli("train", "pix2pix", "--out", "parts", *options, status=1)
    run_cli("train", "pix2pix", "--resume", "--out", "parts", "--device", "cpu")
    assert_same_tensors("whole/state.safetensors", "parts/state.safetensors")
    model, photo = guidegan_cli.load("whole"), PHOTO.resize((700, 450))
    (whole,) = model.translate(photo)
    monkeypatch.setattr(tiling, "TILE_SIZE", 512)
    assert np.abs(np.asarray(model.translate(photo)[0], int) - whole).max() <= 1


def test_paper_has_the_authors_size_and_runs():
    write_label_pairs("pairs")
    record = run_cli_json("train", "pix2pix", "--data", "pairs", "--arch", "paper", "--dry-run")
    assert record["parameters"]["generator"] == 54_413_955
    assert (record["config"]["batch_size"], record["config"]["lambdas"]["l1"]) == (1, 100)
    run_cli("train", "pix2pix", "--data", "pairs", "--arch", "paper", "--steps", 1, "--out", "run", *TINY[2:4])
    assert guidegan_cli.load("run").translate(PHOTO)[0].size == PHOTO.size


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("before/x/1.png", "after/x/1.jpg"),
        ("A/train/1.png", "B/train/1.png"),
        ("train_A/1.png", "train_B/1.png"),
        ("trainA/1_A.png", "trainB/1_B.png"),
        ("train/input/1.png", "train/target/1.png"),
    ],
)
def test_directory_layouts_and_direction(first, second):
    save_image(Image.new("RGB", (8, 8), "black"), f"data/{first}")
    save_image(Image.new("RGB", (8, 8), "white"), f"data/{second}")
    (record,), _ = find_pairs(Path("data"), ("a", "b"), "train")
    assert [[side.mean() for side in record.read(to)] for to in (1, 0)] == [[0, 255], [255, 0]]


def test_unmatched_and_mismatched_files_are_named(caplog):
    write_edit_pairs("pairs", 4)
    Path("pairs/after/0.png").unlink()
    save_image(PHOTO, "pairs/after/1.png")
    with caplog.at_level(logging.WARNING):
        guidegan_cli.train("pix2pix", data="pairs", steps=2, set=TINY[1:6:2], device="cpu")
    assert "such as pairs/before/0.png" in caplog.text
    assert caplog.text.count("pairs/before/1.png: is 48×48, but pairs/after/1.png is 300×200") == 1
    shutil.rmtree("pairs/after")
    save_image(PHOTO, "pairs/after/other.png")
    assert "use `guidegan train miso`" in get_error_line("train", "pix2pix", "--data", "pairs")


def test_miso_points_to_pix2pix_only_for_pairs():
    write_edit_pairs("pairs", 4)
    assert "train pix2pix" in run_cli("train", "miso", "--data", "pairs", "--dry-run").stderr
    Path("pairs/after/0.png").rename("pairs/after/other.png")
    assert "train pix2pix" not in run_cli("train", "miso", "--data", "pairs", "--dry-run").stderr


def test_video_frames_are_translated_as_stills(edit_run):
    with av.open("clip.mkv", "w") as container:
        stream = container.add_stream("ffv1", 10, width=300, height=200, pix_fmt="bgr0")
        for _ in range(2):
            container.mux(stream.encode(av.VideoFrame.from_image(PHOTO)))
        container.mux(stream.encode())
    (record,) = run_cli_json("translate", "clip.mkv", "--model", edit_run)["results"]
    with av.open(record["outputs"][0]) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert len(frames) == 2 and peak_signal_noise_ratio(np.asarray(apply_edit(PHOTO)), frames[1]) > 27


def test_onnx_graph_matches_translate(edit_run):
    run_cli("export", "--model", edit_run, "--out", "edit.onnx")
    (result,) = onnxruntime.InferenceSession("edit.onnx").run(None, {"image": np.asarray(PHOTO)})
    assert np.abs(result.astype(int) - guidegan_cli.load(edit_run).translate(PHOTO)[0]).max() <= 1

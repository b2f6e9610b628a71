import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.tasks.depth import layouts as frame_files
from tests.helpers.cli import run_cli, run_cli_json
from tests.helpers.data import make_box_scene, write_rgbd_frames
from tests.helpers.training import TINY_DEPTH, assert_same_tensors, make_module, patch_before_step, read_metrics

REAL_ONLY = ["--set", "data.drawn_share=0"]


def train(data, *options, status=0):
    return run_cli_json("train", "depth", "--data", data, *TINY_DEPTH, *options, status=status)


def test_fast_learns_to_beat_bicubic(depth_dataset):
    train(
        depth_dataset,
        "--steps",
        120,
        "--out",
        "run",
        "--set",
        "data.scale=4",
        "--set",
        "data.protocol=corner",
        *REAL_ONLY,
    )
    record = run_cli_json(
        "eval", "depth", "--model", "run", "--data", depth_dataset, "--scale", 4, "--protocol", "corner"
    )
    assert record["metrics"]["rmse"] < 0.4 * record["baselines"]["bicubic"]["rmse"]


def test_narrowed_paper_learns(depth_dataset):
    options = ["--set", "network.width=0.125", "--set", "optimiser.lr=0.002", "--set", "data.scale=4"]
    train(depth_dataset, "--arch", "paper", "--steps", 100, "--out", "run", "--set", "log_every=10", *options)
    first, *_, last = read_metrics("run")
    assert last["l1"] < 0.6 * first["l1"]


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_unknown_pixels_are_left_out_of_the_loss(arch):
    write_rgbd_frames(Path("holed"), 1)
    depth = np.asarray(Image.open("holed/depth/0.png"), np.float32)
    depth[:, ::4], depth[::5], depth[3], depth[:, 7] = np.nan, 0, -1, np.inf
    Path("holed/depth/0.png").unlink()
    np.save("holed/depth/0.npy", depth)
    data = {"root": "holed", "crop": (64, 48), "drawn_share": 0, "augment": False}
    task = make_module(resolve_config("depth", None, {"arch": arch, "data": data, "network": {"width": 0.125}}))
    ground_truth, known, *rest = task.dataset.get_batch(0, range(2))
    assert known[0].sum() == ((depth > 0) & np.isfinite(depth)).sum()
    (_, losses), (_, spoilt) = (
        next(task.iter_phase_losses([each, known, *rest])) for each in (ground_truth, ground_truth.where(known, 99))
    )
    assert losses == spoilt
    assert all(value.isfinite() for _, value in losses.values())


def test_the_mat_file_splits_as_the_papers_do(monkeypatch):
    monkeypatch.setattr(frame_files, "NYU_TRAINING_COUNT", 2)
    pairs = [make_box_scene(np.random.default_rng(seed)) for seed in range(3)]
    Path("nyu").mkdir()
    with h5py.File("nyu/nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"] = np.stack([photo.transpose(2, 1, 0) for photo, _ in pairs])
        file["depths"] = np.stack([depth.T / np.float32(1000) for _, depth in pairs])
    (tested,) = frame_files.find_rgbd_records(Path("nyu"), "test")
    assert np.array_equal(tested.read()[0], pairs[2][0])
    assert np.allclose(tested.read()[1], pairs[2][1] / 1000)
    options = ["--preset", "nyu", "--steps", 1, *TINY_DEPTH]
    assert "2 to train on" in run_cli("train", "depth", "--data", "nyu/nyu_depth_v2_labeled.mat", *options).stderr


def test_neither_test_nor_held_out_frames_are_trained_on(depth_dataset):
    task = make_module(resolve_config("depth", None, {"data": {"root": str(depth_dataset), "holdout": 0.25}}))
    trained, shown = (
        {frame.name for frame in cache.records} for cache in (task.dataset.frames, task.dataset.validation_frames)
    )
    assert (len(trained), len(shown), trained & shown) == (9, 3, set())
    shutil.copytree(depth_dataset / "test", "only/test")
    assert "no train frames" in train("only", status=1)["error"]


def test_bad_frames_are_named_once_and_skipped():
    write_rgbd_frames(Path("mixed"), 4)
    Path("mixed/depth/0.png").write_bytes(b"\x89PNG broken")
    Path("mixed/rgb/1.png").unlink()
    Image.new("RGB", (8, 8)).save("mixed/rgb/2.png")
    messages = run_cli("train", "depth", "--data", "mixed", "--steps", 3, *TINY_DEPTH).stderr
    assert [messages.count(f"Skipping mixed/depth/{index}.png") for index in range(4)] == [1, 1, 1, 0]
    Path("mixed/rgb/3.png").unlink()
    assert "No training example can be read" in train("mixed", "--out", "never", status=1)["error"]
    assert not Path("never").exists()


def test_a_resumed_run_ends_with_the_same_bits(depth_dataset, monkeypatch):
    train(depth_dataset, "--steps", 4, "--out", "whole")
    with monkeypatch.context() as patch:
        patch_before_step(patch, 2, lambda _: 1 / 0)
        train(depth_dataset, "--steps", 4, "--out", "parts", status=1)
    run_cli("train", "depth", "--resume", "--out", "parts", "--device", "cpu")
    assert_same_tensors("whole/state.safetensors", "parts/state.safetensors")


def test_bfloat16_computes_nearly_the_same_losses(depth_dataset):
    for precision in ("float32", "bfloat16"):
        train(depth_dataset, "--steps", 1, "--out", precision, "--set", f"precision={precision}", *REAL_ONLY)
    full, half = (read_metrics(name)[0]["rmse"] for name in ("float32", "bfloat16"))
    assert half != full and half == pytest.approx(full, rel=0.01)

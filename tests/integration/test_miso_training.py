import json
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import guidegan_cli
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.run_directory import RunDirectory
from guidegan_cli.training.schedule import RunLength, get_lr_factor
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import draw_ellipse, read_pixels, write_ellipses
from tests.helpers.training import TINY, assert_same_tensors, make_dataset, patch_before_step, read_metrics


def train(data, *options, status=0):
    return run_cli_json("train", "miso", "--data", data, *TINY, *options, status=status)


def test_a_run_holds_its_files_and_is_never_overwritten(miso_dataset):
    record = train(miso_dataset, "--epochs", 1, "--set", "batch_size=16")
    assert (record["steps"], record["model"]) == (3, "runs/shapes/model.safetensors")
    assert {"adv", "info", "cycle", "kl", "lat", "discriminator"} < read_metrics("runs/shapes")[-1].keys()
    assert Path("runs/shapes/samples/0000003.jpg").exists()
    assert run_cli_json("info", "runs/shapes")["training"]["steps"] == 3
    assert str(miso_dataset).encode() not in Path(record["model"]).read_bytes()
    assert "--resume" in train(miso_dataset, "--out", "runs/shapes", status=1)["error"]
    assert "not an empty directory" in train(miso_dataset, "--out", miso_dataset, status=1)["error"]
    assert train(miso_dataset, "--steps", 1)["model"] == "runs/shapes-2/model.safetensors"
    assert train(miso_dataset, "--steps", 2, "--resume")["model"] == "runs/shapes-2/model.safetensors"


@pytest.mark.parametrize("arch", ["fast", "paper"])
@pytest.mark.parametrize("killed", [False, True])
def test_a_stopped_run_resumes_to_the_same_bits(miso_dataset, backbone_file, monkeypatch, arch, killed):
    def stop(_):
        if killed:
            raise RuntimeError("killed")
        signal.raise_signal(signal.SIGINT)

    options = ["--arch", arch, "--steps", 6, "--set", "log_every=1", "--set", "batch_size=2"]
    options += ["--set", f"backbone={backbone_file}"] if arch == "fast" else []
    train(miso_dataset, *options, "--out", "whole")
    with monkeypatch.context() as patch:
        patch_before_step(patch, 3, stop)
        train(miso_dataset, *options, "--out", "parts", status=1)
    assert run_cli_json("info", "parts")["training"]["steps"] == (1 if killed else 4)
    run_cli("train", "miso", "--resume", "--out", "parts", "--device", "cpu")
    for name in ("model", "state"):
        assert_same_tensors(f"whole/{name}.safetensors", f"parts/{name}.safetensors")
    assert [row["adv"] for row in read_metrics("parts")] == [row["adv"] for row in read_metrics("whole")]


def test_sigterm_saves_a_real_process(miso_dataset):
    command = [
        sys.executable,
        "-m",
        "guidegan_cli",
        "train",
        "miso",
        "--data",
        miso_dataset,
        "--out",
        "run",
        "--json",
        *TINY,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not Path("run/state.safetensors").exists():
            time.sleep(0.1)
        process.terminate()
        record = json.load(process.stdout)
    assert record["interrupted"]
    assert record["steps"] == run_cli_json("info", "run")["training"]["steps"]


def test_resuming_names_a_changed_setting(miso_runs):
    options = ["--resume", "--out", miso_runs["fast"], "--set", "lambdas.kl=3"]
    assert "lambdas.kl from 0.01 to 3.0" in get_error_line("train", "miso", *options, status=2)


def test_two_commands_cannot_write_one_run(miso_runs):
    with RunDirectory(miso_runs["fast"]).lock():
        assert "another command" in get_error_line("train", "miso", "--resume", "--out", miso_runs["fast"])


def test_minutes_end_inside_the_run_length_on_a_simulated_clock(miso_dataset, monkeypatch):
    ticks = count(step=0.5)
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    record = train(miso_dataset, "--minutes", 1, "--out", "run")
    assert 50 < read_metrics("run")[-1]["seconds"] < 60
    assert run_cli_json("info", "run")["training"]["steps"] == record["steps"]


def test_a_diverged_run_keeps_its_last_good_model(miso_dataset, monkeypatch):
    patch_before_step(
        monkeypatch, 2, lambda trainer: trainer.module.model.a.generator.color_affine.bias.data.fill_(float("nan"))
    )
    assert "diverged" in train(miso_dataset, "--steps", 4, "--out", "run", status=1)["error"]
    assert run_cli_json("info", "run")["training"]["steps"] == 1


def test_init_starts_from_the_model(miso_dataset, miso_runs):
    frozen = ["--set", "optimiser.lr=1e-20", "--set", "optimiser.muon_lr=0"]
    model = train(miso_dataset, "--steps", 1, "--seed", 5, "--init", miso_runs["fast"], *frozen)["model"]
    ours, theirs = load_file(model), load_file(miso_runs["fast"] / "model.safetensors")
    for name in ("b.generator.down.1.weight", "b.encoder.palette_axes"):
        torch.testing.assert_close(ours[name], theirs[name])
    assert "networks differ" in train(miso_dataset, "--init", miso_runs["paper"], "--out", "other", status=1)["error"]
    assert not Path("other").exists()


def test_saved_weights_are_the_average_of_the_steps(miso_dataset):
    tiny = {"network": {"size": 32, "width": 0.25}, "backbone": "none", "optimiser": {"average_share": 1}}
    trainer = Trainer(
        make_dataset(resolve_config("miso", None, {"data": {"root": str(miso_dataset)}, **tiny})),
        torch.device("cpu"),
        DistributedContext(),
    )
    trainer.initialize_weights()
    history = []
    for step in range(4):
        trainer.train_step(trainer.dataset.get_batch(step, range(4)), 0)
        history.append(trainer.module.model.a.generator.color_affine.weight.detach().clone())
    torch.testing.assert_close(trainer.ema_model.a.generator.color_affine.weight, torch.stack(history).mean(0))


def test_run_length_and_schedule():
    config = resolve_config(
        "miso", None, {"epochs": 3, "minutes": 2, "optimiser": {"decay_share": 0.5, "warmup_steps": 10}}
    )
    assert RunLength.from_config(config, example_count=10) == RunLength(steps=8, seconds=120)
    assert RunLength(8, 120).get_progress(2, 90) == 0.75
    factors = [get_lr_factor(config.optimizer, *point) for point in [(0, 0), (50, 0.5), (75, 0.75), (100, 1)]]
    assert factors == pytest.approx([0.1, 1, 0.525, 0.05])
    assert get_lr_factor(resolve_config("miso", None, {"arch": "paper"}).optimizer, 0, 0.99) == 1


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_bfloat16_computes_nearly_the_same_losses(miso_dataset, backbone_file, arch):
    options = ["--arch", arch, "--steps", 1, "--set", "batch_size=2", "--set", f"backbone={backbone_file}"]
    for precision in ("float32", "bfloat16"):
        train(miso_dataset, *options, "--out", precision, "--set", f"precision={precision}")
    full, half = ({**read_metrics(name)[0], "seconds": 0, "data_seconds": 0} for name in ("float32", "bfloat16"))
    assert half != full
    assert half == pytest.approx(full, rel=0.1, abs=0.01)


def test_offline_error_names_both_remedies(miso_dataset, offline):
    message = train(miso_dataset, "--set", "backbone=nobody/uncached", status=1)["error"]
    assert "backbone=FILE.safetensors" in message and "backbone=none" in message
    assert not Path("runs").exists()


def test_absent_gpus_are_an_error_that_lists_what_is_present(miso_dataset):
    assert "Present: " in get_error_line("train", "miso", "--data", miso_dataset, "--gpus", "98,99")


def test_the_narrowed_paper_architecture_learns(miso_dataset):
    options = ["--set", "network.width=0.125", "--set", "optimiser.lr=0.002", "--set", "log_every=10"]
    train(miso_dataset, "--arch", "paper", "--steps", 80, "--out", "run", *options)
    first, *_, last = read_metrics("run")
    assert last["cycle"] < 0.7 * first["cycle"]
    rng, model = np.random.default_rng(99), guidegan_cli.load("run")
    filled = np.stack([read_pixels(model.translate(draw_ellipse(rng, sketch=True))[0]) for _ in range(8)])
    emptied = np.stack([read_pixels(model.translate(draw_ellipse(rng, sketch=False), to="a")[0]) for _ in range(8)])
    assert filled[:, 14:18, 14:18].mean() + 30 < emptied[:, 14:18, 14:18].mean()


def test_sketches_get_filled_in_varied_colors_on_a_white_ground(miso_dataset):
    train(miso_dataset, "--steps", 200, "--out", "run", "--set", "network.width=0.75")
    model, sketch = guidegan_cli.load("run"), draw_ellipse(np.random.default_rng(99), sketch=True)
    results = np.stack([read_pixels(image) for image in model.translate(sketch, z_samples=8)])
    centres, corners = results[:, 14:18, 14:18].mean((1, 2)), results[:, :2, :2]
    assert centres.mean() < 170 and corners.mean() > 230
    assert (centres[:, 0] - centres[:, 2]).std() > 15
    transparent = sketch.convert("RGBA")
    transparent.putalpha(sketch.convert("L").point(lambda level: 255 - level))
    assert np.array_equal(model.translate(transparent)[0], model.translate(sketch)[0])


@pytest.mark.parametrize("count", [1, 2, 3])
def test_training_accepts_few_images(count):
    write_ellipses(Path("few/cats"), count=count)
    write_ellipses(Path("few/dogs"), count=count)
    assert run_cli_json("info", train("few", "--steps", 2)["model"])["to"] == "dogs"

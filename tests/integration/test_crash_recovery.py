"""Training loses nothing, however it ends."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from guidegan_cli.training import schedule
from guidegan_cli.training.run_directory import RunDirectory
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.training import TINY_DEPTH, assert_same_tensors, patch_before_step


@pytest.fixture
def command(depth_dataset):
    return [
        "train",
        "depth",
        "--data",
        str(depth_dataset),
        *TINY_DEPTH,
        "--set",
        "log_every=1",
        "--set",
        "save_every=1e-9",
    ]


def assert_same_run(first, second):
    for name in ("model", "state"):
        assert_same_tensors(f"{first}/{name}.safetensors", f"{second}/{name}.safetensors")
    losses = (
        [(record["step"], record["l1"]) for record in RunDirectory(Path(each)).metrics_log.read()]
        for each in (first, second)
    )
    assert next(losses) == next(losses)
    assert not list(Path(second).rglob("*.part*"))


def test_a_run_resumes_to_the_same_bits_from_just_before_each_of_its_writes(command, monkeypatch):
    """A copy of the directory is what a kill at that moment would leave."""
    replace, copies = Path.replace, []

    def copy_then_replace(temporary_path, path):
        copies.append(shutil.copytree("whole", f"copy{len(copies)}"))
        return replace(temporary_path, path)

    monkeypatch.setattr(schedule, "MIN_MILESTONE_INTERVAL", 2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        run_cli(*command, "--steps", 3, "--out", "whole")
    # The configuration, the fingerprint and two logs; then at each step the samples, model, card, report and state.
    assert len(copies) == 4 + 3 * 5
    for directory in [*copies, "never-made"]:
        run_cli(*command, "--steps", 3, "--out", directory, "--resume")
        assert_same_run("whole", directory)


def test_a_real_process_survives_sigkill(command):
    command += ["--steps", "30"]
    run_cli(*command, "--out", "whole")
    with subprocess.Popen([sys.executable, "-m", "guidegan_cli", *command, "--out", "run"]) as process:
        while process.poll() is None and len(RunDirectory(Path("run")).metrics_log.read()) < 5:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with Path("run/metrics.jsonl").open("a") as file:
        file.write('{"step": 9')
    run_cli("train", "depth", "--resume", "--out", "run", "--device", "cpu")
    assert_same_run("whole", "run")


def test_a_full_disk_leaves_the_last_checkpoint_whole(command, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    run_cli(*command, "--steps", 4, "--out", "whole")
    with monkeypatch.context() as patch:
        patch_before_step(patch, 2, lambda _: patch.setattr(os, "fsync", raise_disk_full))
        assert "safetensors: cannot be written: No space left" in get_error_line(*command, "--steps", 4, "--out", "run")
    assert run_cli_json("info", "run")["task"] == "depth"
    assert "from step 2" in run_cli(*command, "--out", "run", "--resume").stderr
    assert_same_run("whole", "run")


def test_an_infinite_loss_is_not_saved_even_with_finite_weights(command, monkeypatch):
    step = Trainer.train_step
    monkeypatch.setattr(
        Trainer, "train_step", lambda trainer, *args: {"l1": step(trainer, *args)["l1"] / (trainer.step < 2)}
    )
    assert "diverged by step 2" in get_error_line(*command, "--steps", 2, "--set", "log_every=20", "--out", "run")
    assert run_cli_json("info", "run")["training"]["steps"] == 1


def test_resume_without_a_run_fails():
    assert "holds no run to resume" in get_error_line("train", "depth", "--resume", "--out", "typo")

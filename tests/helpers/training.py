"""Configures, intercepts and compares small training runs."""

import json
from pathlib import Path

import torch
from safetensors.torch import load_file

from guidegan_cli.registry import get_task
from guidegan_cli.training.trainer import Trainer

TINY = ["--set", "network.size=32", "--set", "network.width=0.25", "--set", "backbone=none", "--device", "cpu"]
TINY_DEPTH = ["--set", "data.crop=[32, 32]", "--set", "network.width=0.25", "--set", "batch_size=4", "--device", "cpu"]
TINY_PAIRED = ["--set", "network.size=32", "--set", "network.width=0.25", "--set", "batch_size=2", "--device", "cpu"]
TINY_PAIRED += ["--set", "backbone=none"]
TINY_UNET = [*TINY_PAIRED, "--set", "network.size=128", "--set", "network.width=0.04"]
FLOAT32 = ["--set", "precision=float32"]


def assert_same_gradients(first, second):
    """After one step, Muon's momentum buffer and Adam's first moment are the gradient itself, scaled."""
    alone, shared = (load_file(Path(directory, "state.safetensors")) for directory in (first, second))
    moments = [key for key in alone if key.endswith(("momentum_buffer", "exp_avg"))]
    assert moments
    for key in moments:
        torch.testing.assert_close(shared[key], alone[key], rtol=0, atol=0.01 * alone[key].abs().max().item() + 1e-7)


def read_metrics(directory):
    return [json.loads(line) for line in Path(directory, "metrics.jsonl").read_text().splitlines()]


def assert_same_tensors(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), rtol=0, atol=0)


def patch_before_step(monkeypatch, number, action):
    step = Trainer.train_step

    def intercept_step(trainer, *args):
        if trainer.step == number:
            action(trainer)
        return step(trainer, *args)

    monkeypatch.setattr(Trainer, "train_step", intercept_step)


def make_dataset(config):
    return get_task(config.task).dataset.load()(config)


def make_module(config):
    return get_task(config.task).training_module.load()(config, make_dataset(config), torch.device("cpu"))


def run_step(trainer, progress=0.5):
    return trainer.train_step(trainer.dataset.get_batch(trainer.step, trainer.rows), progress)


DATASET_FIXTURES = {
    "miso": "miso_dataset",
    "pix2pix": "texture_dataset",
    "depth": "depth_dataset",
    "pose": "pose_dataset",
    "texture": "texture_dataset",
}

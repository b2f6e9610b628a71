"""CUDA gives the results of the CPU, without synchronizing during a step."""

import numpy as np
import pytest
import torch

import guidegan_cli
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import run_cli
from tests.helpers.data import STANDING, draw_ellipse, make_box_scene
from tests.helpers.training import (
    FLOAT32,
    TINY,
    assert_same_gradients,
    make_dataset,
    run_step,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_gpu_steps_match_eager_float32_and_never_synchronize(make_trainer, caplog, monkeypatch):
    plain, default = make_trainer("cuda", precision="float32", compile=False), make_trainer("cuda", steps=10**6)
    # Compiled code otherwise samples noise with another generator.
    monkeypatch.setattr("torch._inductor.config.fallback_random", True)
    for trainer in (plain, default):
        trainer.initialize_weights()
    expected = {name: loss.item() for name, loss in run_step(plain).items()}
    with default.accelerate():
        assert {name: loss.item() for name, loss in run_step(default).items()} == pytest.approx(
            expected, rel=0.1, abs=0.02
        )
        run_step(default)
        torch.cuda.set_sync_debug_mode("error")
        try:
            run_step(default)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert default.is_finite() and "Compiling failed" not in caplog.text


@pytest.mark.parametrize("preset", [None, "painting"])
def test_a_replayed_graph_follows_eager_steps(miso_dataset, backbone_file, vgg_file, preset):
    overrides = {"backbone": str(backbone_file), "perceptual_backbone": str(vgg_file), "precision": "float32"}
    overrides |= {"data": {"root": str(miso_dataset), "input_size": 64, "reference_size": 64}, "network": {"size": 64}}
    losses = []
    for cuda_graph in (False, True):
        config = resolve_config("miso", preset, overrides | {"cuda_graph": cuda_graph, "compile": False})
        trainer = Trainer(make_dataset(config), torch.device("cuda:0"), DistributedContext())
        trainer.initialize_weights()
        with trainer.accelerate():
            # The learning rate changes at every step, and is small so that rounding errors do not grow.
            steps = [trainer.train_step(trainer.dataset.get_batch(i, trainer.rows), 1 - 0.005 * i) for i in range(8)]
            assert (trainer.graphed_steps[""].graph is not None) if cuda_graph else trainer.graphed_steps is None
        losses.append([{name: value.item() for name, value in step.items()} for step in steps])
    for eager, replayed in zip(*losses, strict=True):
        assert replayed == pytest.approx(eager, rel=0.03, abs=0.003)


def test_gpu_results_are_the_cpus(photo, pose_runs, texture_runs):
    guide, depth = make_box_scene(np.random.default_rng(0), 1600, 1200)
    sketch = draw_ellipse(np.random.default_rng(0), sketch=True, side=128)
    jobs = [
        ("monet", photo, {"z_samples": 2}),
        ("depth", depth[2::4, 2::4], {"guide": guide}),
        (pose_runs["fast"], photo, {"guide": STANDING}),
        (texture_runs["fast"], sketch, {"guide": photo}),
    ]
    for model, source, options in jobs:
        cpu, gpu = (guidegan_cli.load(model, device).translate(source, **options)[-1] for device in ("cpu", "cuda"))
        assert np.abs(np.asarray(cpu, int) - np.asarray(gpu)).max() <= (1 if model == "depth" else 3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_take_the_gradient_of_one(miso_dataset):
    options = ["--data", miso_dataset, "--steps", 1, *TINY[:-2], *FLOAT32, "--set", "compile=false"]
    for gpus in ("0", "0,1"):
        run_cli("train", "miso", *options, "--out", gpus, "--gpus", gpus)
    assert_same_gradients("0", "0,1")

"""The adversarial recipe of pose and texture, and pose on images that are not square."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

import guidegan_cli
from guidegan_cli.config.resolution import resolve_config
from tests.helpers.cli import run_cli
from tests.helpers.data import STANDING
from tests.helpers.training import (
    FLOAT32,
    TINY_PAIRED,
    assert_same_tensors,
    make_module,
    patch_before_step,
    read_metrics,
)


@pytest.fixture
def portrait_dataset(pose_dataset):
    """The people at the top of images that are twice as high as wide."""
    shutil.copytree(pose_dataset, "data")
    for path in Path("data/train").iterdir():
        image = Image.new("RGB", (32, 64), "white")
        image.paste(Image.open(path))
        image.save(path)
    return "data"


@pytest.mark.parametrize(("task", "regression_step_count"), [("pose", 2), ("texture", 1)])
def test_discriminator_starts_late_and_resuming_is_exact(
    task, regression_step_count, backbone_file, request, monkeypatch
):
    options = [
        "train",
        task,
        "--data",
        request.getfixturevalue(f"{task}_dataset"),
        "--steps",
        4,
        *TINY_PAIRED,
        *FLOAT32,
    ]
    options += ["--set", f"backbone={backbone_file}", "--set", "log_every=1", "--set", "save_every=1e-9"]
    run_cli(*options, "--out", "whole")
    has_frechet = ["frechet" in record for record in read_metrics("whole")]
    assert has_frechet == [step >= regression_step_count for step in range(4)]
    with monkeypatch.context() as patch:
        patch_before_step(patch, 3, lambda _: 1 / 0)
        run_cli(*options, "--out", "resumed", status=1)
    run_cli(*options, "--out", "resumed", "--resume")
    assert_same_tensors("whole/state.safetensors", "resumed/state.safetensors")


def test_joints_stay_on_the_figure_in_a_portrait_canvas(portrait_dataset):
    settings = {"backbone": "none", "network": {"size": 64}, "data": {"root": portrait_dataset, "joint_dropout": 0}}
    module = make_module(resolve_config("pose", None, settings))
    source, joints, target, joint_flow = module.dataset.get_batch(0, range(6))
    assert source.shape == target.shape == (6, 3, 64, 32)
    source_x, target_x = joints[:, 0, 0] + 16 * joint_flow[:, 0, 0], joints[:, 0, 0]
    for images, nose_x in ((source, source_x), (target, target_x)):
        column_mass = (images.amin(1) < 230).sum(1)
        assert_close(nose_x, (column_mass * (torch.arange(32) + 0.5)).sum(1) / column_mass.sum(1), atol=0.6, rtol=0)


def test_portrait_model_takes_any_shape_and_starts_from_a_model_without_flow(portrait_dataset):
    options = ["train", "pose", "--data", portrait_dataset, "--steps", 1, *TINY_PAIRED, "--set", "network.size=64"]
    run_cli(*options, "--out", "old", "--set", "network.flow=false", "--set", "network.square=true")
    run_cli(*options, "--out", "new", "--init", "old")
    assert guidegan_cli.load("old").model.spec.canvas_size == (64, 64)
    translator = guidegan_cli.load("new")
    assert translator.model.spec.canvas_size == (32, 64)
    for size in ((32, 64), (90, 40), (7, 300)):
        assert translator.translate(Image.new("RGB", size), guide=np.array(STANDING))[0].size == size

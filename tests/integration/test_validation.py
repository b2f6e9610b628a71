"""Validation, the best model, the report and TensorBoard."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import sync_playwright
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import guidegan_cli
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.tasks.depth.training import DepthTrainingModule
from guidegan_cli.tasks.miso.validation import MisoValidator, extract_pixel_patches
from guidegan_cli.training import schedule, validation
from guidegan_cli.training.module import ValidationResult
from guidegan_cli.training.run_directory import RunDirectory
from guidegan_cli.training.schedule import is_milestone
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.training import TINY, TINY_DEPTH, assert_same_tensors, patch_before_step, read_metrics

BROWSER = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)


@given(st.integers(1, 3000), st.floats(0, 0.5))
def test_holding_out_splits_the_examples_in_two(count, fraction):
    training, held_out = split_holdout(range(count), fraction)
    assert sorted(training + held_out) == list(range(count))
    assert len(held_out) == min(int(count * fraction), 400)
    assert (np.diff(held_out) > 1).sum() < 8
    assert len(held_out) < 8 or (held_out[0] < count / 4 and held_out[-1] > 3 * count / 4)


def test_milestone_interval_grows():
    assert [step for step in range(1, 5200) if is_milestone(step)] == [
        *range(256, 2048, 256),
        *range(2048, 4096, 512),
        4096,
        5120,
    ]


def test_the_best_model_is_kept_wherever_the_run_was_stopped(depth_dataset, monkeypatch):
    """Step 3 would score best of all, but only a stop there looks at it."""
    scores, step = {1: 9, 2: 5, 3: 1, 4: 3, 6: 4}, Trainer.train_step

    def mark_step(trainer, *args):
        losses = step(trainer, *args)
        trainer.ema_model.upsampler.network.stem.bias[0] = trainer.step
        return losses

    monkeypatch.setattr(Trainer, "train_step", mark_step)
    monkeypatch.setattr(schedule, "MIN_MILESTONE_INTERVAL", 2)
    monkeypatch.setattr(
        DepthTrainingModule,
        "validate",
        lambda _, model: ValidationResult({"score": scores[int(model.upsampler.network.stem.bias[0])]}),
    )
    options = ["train", "depth", "--data", depth_dataset, "--steps", 6, *TINY_DEPTH]
    assert run_cli_json(*options, "--out", "whole")["kept_step"] == 4
    with monkeypatch.context() as patch:
        patch_before_step(patch, 2, lambda _: signal.raise_signal(signal.SIGINT))
        assert run_cli_json(*options, "--out", "parts", status=1)["kept_step"] == 3
    assert "step 4, which validated best" in run_cli(*options, "--out", "parts", "--resume").stderr
    assert guidegan_cli.load("parts").model.upsampler.network.stem.bias[0] == 4
    for name in ("model", "state"):
        assert_same_tensors(f"whole/{name}.safetensors", f"parts/{name}.safetensors")
    monkeypatch.setattr(DepthTrainingModule, "metric_tolerance", 0.4)
    assert run_cli_json(*options, "--out", "tolerant")["kept_step"] == 6


@pytest.mark.parametrize("task", ["pose", "texture"])
def test_validation_falls_as_a_model_learns(request, task):
    first, *_, last = RunDirectory(request.getfixturevalue(f"{task}_runs")["fast"]).validation_log.read()
    assert last["l1"] < 0.6 * first["l1"]


@pytest.mark.parametrize(("fraction", "distance"), [(0, 1), (0.5, 0.25), (1, 0)])
def test_miso_distance_is_the_squared_remaining_fraction(monkeypatch, fraction, distance):
    dark = torch.rand(48, 3, 32, 32) - 1
    model, domains = guidegan_cli.load("monet", "cpu").model, [dark, dark + 1]
    generators = [lambda images, _, sign=sign: images + sign * fraction for sign in (-1, 1)]
    monkeypatch.setattr(model, "get_inference_generator", generators.__getitem__)
    validation = MisoValidator(extract_pixel_patches, domains, domains)(model)
    assert validation.scores == pytest.approx(
        {"distance": distance, "reverse_distance": distance, "diversity": 0}, abs=1e-4
    )


def test_collapsed_styles_are_named_once_and_healthy_ones_never(miso_dataset, monkeypatch):
    options = ["train", "miso", "--data", miso_dataset, "--steps", 3, *TINY]
    monkeypatch.setattr(validation, "FIRST_WARNING_STEP", 0)
    assert "collapsed" not in run_cli(*options).stderr
    monkeypatch.setattr(schedule, "MIN_MILESTONE_INTERVAL", 1)
    monkeypatch.setattr("guidegan_cli.tasks.miso.training.build_style_bank", lambda _, codes, __: codes[0])
    assert run_cli(*options, "--out", "run").stderr.count("The styles of 'b' have collapsed") == 1
    assert "have collapsed" in Path("run/report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not BROWSER and "CI" not in os.environ, reason="needs Chromium on PATH or in $CHROMIUM")
def test_the_report_works_offline_and_shows_names_as_text(miso_dataset, monkeypatch):
    name = "<img src=x onerror=\"document.title='run'\"> {{ 7 * 7 }}&amp;"
    shutil.copytree(miso_dataset, name)
    monkeypatch.setattr(schedule, "MIN_MILESTONE_INTERVAL", 1)
    record = run_cli_json("train", "miso", "--data", name, "--steps", 3, "--set", "description=</pre><b>", *TINY)
    report = Path(shutil.move(record["report"], "alone.html")).resolve()
    with sync_playwright() as playwright:
        page, requests, errors = playwright.chromium.launch(executable_path=BROWSER).new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(report.as_uri())
        assert (page.inner_text("h1"), page.title()) == (name, f"{name} · guidegan")
        assert 'description = "</pre><b>"' in page.inner_text("pre")
        assert page.locator("#validation b").all_inner_texts() == ["distance", "reverse_distance", "diversity"]
        assert "cycle" in page.locator("#losses b").all_inner_texts()
        assert page.locator("#losses path").last.bounding_box()["width"] > 100
        for key, step in [("End", 3), ("Home", 1), ("ArrowRight", 2)]:
            page.press("input", key)
            shown = page.locator("img:visible")
            assert shown.get_attribute("alt") == page.inner_text("output") == f"step {step}"
        assert shown.evaluate("sheet => sheet.naturalWidth") == Image.open(f"runs/{name}/samples/0000002.jpg").width
    assert (requests, errors) == ([report.as_uri()], [])


def test_tensorboard_gets_the_logs_or_the_error_says_how(depth_dataset, monkeypatch):
    options = ["train", "depth", "--data", depth_dataset, "--steps", 2, "--set", "tensorboard=true", *TINY_DEPTH]
    run_cli(*options, "--out", "run")
    events = EventAccumulator("run/tensorboard").Reload()
    assert [event.value for event in events.Scalars("training/l1")] == pytest.approx(
        [x["l1"] for x in read_metrics("run")]
    )
    assert [event.step for event in events.Scalars("validation/rmse_share")] == [1, 2]
    monkeypatch.setattr("guidegan_cli.training.tensorboard.find_spec", lambda _: None)
    assert "pip install tensorboard" in get_error_line(*options)

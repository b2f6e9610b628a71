"""Training and evaluating on a sensor's own depth, in `lowres_depth/`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import guidegan_cli
from guidegan_cli.tasks.depth.calibration import apply_calibration, fit_calibration
from guidegan_cli.tasks.depth.layouts import RgbdFrame
from guidegan_cli.tasks.depth.sensor_pairs import sample_sensor_crop
from tests.helpers.cli import run_cli, run_cli_json
from tests.helpers.data import make_box_scene

SHORT_RUN = "--init", "depth", "--steps", 2, "--set", "data.crop=[32, 32]", "--set", "batch_size=2", "--out", "run"


def write_arkit_scenes(sensor_gain=1.06, sensor_size=(16, 12)):
    rng = np.random.default_rng(0)
    for scene in ("Training/41069021", "Training/41069025", "Validation/42444946"):
        for time in ("305.244", "305.377"):
            photo, depth = make_box_scene(rng, 120, 90)
            sensor = Image.fromarray((depth * sensor_gain).astype(np.uint16)).resize(sensor_size, 0)
            for name, array in {"wide": photo, "highres_depth": depth, "lowres_depth": np.asarray(sensor)}.items():
                Path("arkit", scene, name).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(f"arkit/{scene}/{name}/{Path(scene).name}_{time}.png")


def test_calibration_recovers_a_bias_despite_outliers():
    generator = torch.Generator().manual_seed(0)
    ground_truth = 800 + 3000 * torch.rand(1, 1, 60, 80, generator=generator)
    sensor = ground_truth * (1.03 + 0.02 * torch.linspace(-1, 1, 80) ** 2) + 25
    damaged = sensor.where(torch.rand(ground_truth.shape, generator=generator) > 0.1, 1.3 * sensor)
    calibration = fit_calibration([(damaged, ground_truth)])
    assert (apply_calibration(calibration, sensor) / ground_truth - 1).abs().mean() < 0.002


@pytest.mark.parametrize("sensor_size", [(16, 12), (120, 90), (5, 4)])
def test_sensor_crop_is_aligned_with_its_ground_truth(sensor_size):
    ramp = (1000 + np.add.outer(7 * np.arange(90), 5 * np.arange(120))).astype(np.float32)
    sensor = np.asarray(Image.fromarray(ramp).resize(sensor_size, Image.Resampling.BOX))
    frame = RgbdFrame(np.zeros((90, 120, 3), np.uint8), ramp, sensor)
    crop = sample_sensor_crop(frame, (64, 48), None, np.random.default_rng(0))
    expected = Image.fromarray(crop.ground_truth).resize(crop.sensor_depth.shape[::-1], Image.Resampling.BOX)
    assert np.allclose(crop.sensor_depth, expected, atol=0.008)


def test_eval_scores_the_sensors_depth_unless_told_to_degrade():
    write_arkit_scenes()
    record = run_cli_json("eval", "depth", "--data", "arkit")
    assert (record["protocol"], record["images"], record["has_test_split"]) == ("sensor", 2, True)
    path = "arkit/Validation/42444946/{}/42444946_305.{}.png"
    errors = [
        guidegan_cli.load("depth").translate(path.format("lowres_depth", time), guide=path.format("wide", time))[0]
        - np.asarray(Image.open(path.format("highres_depth", time)), float)
        for time in (244, 377)
    ]
    assert record["metrics"]["mae"] == pytest.approx(np.abs(errors)[:, 6:-6, 6:-6].mean(), rel=0.01)
    assert run_cli_json("eval", "depth", "--data", "arkit", "--scale", 4)["protocol"] == "bicubic"


def test_training_removes_the_sensors_bias():
    write_arkit_scenes()
    assert "the sensor's own" in run_cli("train", "depth", "--data", "arkit", *SHORT_RUN).stderr
    scores = run_cli_json("eval", "depth", "--data", "arkit", "--model", "depth", "--model", "run")["models"]
    assert scores["run"]["mae"] < 0.4 * scores["depth"]["mae"]
    photo, depth = make_box_scene(np.random.default_rng(1))
    assert np.array_equal(guidegan_cli.load("run").translate(depth, guide=photo)[0], depth)


def test_sensor_in_another_unit_is_rejected():
    write_arkit_scenes(sensor_gain=5)
    assert "same unit" in run_cli_json("train", "depth", "--data", "arkit", *SHORT_RUN, status=1)["error"]

"""Training with the perceptual objective, and fine-tuning the built-in `painting` model."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import guidegan_cli
from guidegan_cli.config.presets import read_toml
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import read_pixels
from tests.helpers.training import assert_same_tensors, read_metrics


@pytest.fixture
def fine_tuning_options(vgg_file):
    keys = [f"perceptual_backbone={vgg_file}", "perceptual_width=0.125", "network.size=64", "log_every=1"]
    keys += ["data.input_size=48", "data.reference_size=48"]
    return [argument for key in keys for argument in ("--set", key)]


def test_a_one_direction_model_trains_translates_and_rejects_the_reverse(miso_dataset, tiny_perceptual_options, photo):
    run_cli("train", "miso", "--data", miso_dataset, *tiny_perceptual_options, "--steps", 1, "--out", "run")
    assert {"discriminator", "adv", "info", "kl", "texture", "content"} < read_metrics("run")[0].keys()
    assert run_cli_json("translate", photo, "--model", "run")["results"][0]["outputs"] == [
        "translated/photo_painting.png"
    ]
    line = get_error_line("translate", photo, "--model", "run", "--to", "photo", status=2)
    assert "translates only to 'painting'" in line


def test_resuming_is_exact_in_both_directions(miso_dataset, tiny_perceptual_options):
    keys = ["--set", "network.bidirectional=true", "--set", "shares.reverse=0.5", "--set", "optimiser.decay_share=0"]
    command = ["train", "miso", "--data", miso_dataset, *tiny_perceptual_options, *keys]
    run_cli(*command, "--steps", 3, "--out", "whole")
    run_cli(*command, "--steps", 2, "--out", "resumed")
    run_cli("train", "miso", "--resume", "--steps", 3, "--out", "resumed", "--device", "cpu")
    whole, resumed = (guidegan_cli.load(name, "cpu").model for name in ("whole", "resumed"))
    assert list(whole.domains) == list(resumed.domains) == [0, 1]
    assert_same_tensors("whole/model.safetensors", "resumed/model.safetensors")


def test_fine_tuning_on_one_image_lowers_its_style_loss(fine_tuning_options, photo):
    stripes = np.zeros((64, 64, 3), np.uint8)
    stripes[:, ::4] = 255, 200, 0
    Image.fromarray(stripes).save("stripes.png")
    result = run_cli_json("train", "miso", "--style", "stripes.png", *fine_tuning_options, "--steps", 20)
    assert (result["model"], result["config"]["init"]) == ("runs/stripes/model.safetensors", "painting")
    first, *_, last = read_metrics("runs/stripes")
    assert last["texture"] < 0.8 * first["texture"]
    (output,) = guidegan_cli.load("runs/stripes").translate(photo)
    assert read_pixels(output)[..., 0].mean() > read_pixels(output)[..., 2].mean() + 20


def test_fine_tuning_takes_an_artists_directory_and_own_photos(miso_dataset, fine_tuning_options):
    paths = ["--style", miso_dataset / "trainA", "--data", miso_dataset / "trainB"]
    result = run_cli("train", "miso", *paths, *fine_tuning_options, "--steps", 1)
    assert "40 of 'artwork' and 48 of 'photo'" in result.stderr
    assert read_toml(Path("runs/trainA/config.toml"))["data"]["inputs"] == str(miso_dataset / "trainB")


@pytest.mark.parametrize(
    ("arguments", "message", "status"),
    [
        (["miso", "--style", "missing.jpg"], "missing.jpg: no such image or directory", 1),
        (["miso", "--style", "empty"], "empty: holds no images", 1),
        (["miso", "--style", "text.jpg"], "text.jpg", 1),
        (["depth", "--style", "text.jpg"], "--style is for the task 'miso'", 2),
        (["miso", "--style", "text.jpg", "--arch", "paper"], "needs --arch fast", 2),
        (
            ["miso", "--data", "empty", "--set", "objective=perceptual", "--set", "network.generator=color"],
            'needs network.generator = "painting"',
            2,
        ),
        (
            ["miso", "--data", "empty", "--set", "network.bidirectional=false", "--set", "objective=cycle"],
            "does not work with",
            2,
        ),
    ],
)
def test_invalid_fine_tuning_is_one_error_and_writes_no_run(vgg_file, arguments, message, status):
    Path("empty").mkdir()
    Path("text.jpg").write_text("not an image")
    options = ["--set", f"perceptual_backbone={vgg_file}"] if status == 1 else []
    assert message in get_error_line("train", *arguments, *options, status=status)
    assert not Path("runs").exists()

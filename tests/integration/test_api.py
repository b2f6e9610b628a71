"""The Python API, and the command-line options that map onto it."""

import io
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard
from PIL import Image

import guidegan_cli
from guidegan_cli import GuideganError, UsageError
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import get_error_line, run_cli
from tests.helpers.data import draw_ellipse, make_box_scene, read_pixels
from tests.helpers.training import DATASET_FIXTURES, make_dataset, run_step

DEPTH_SETTINGS = {"data.crop": [32, 32], "network.width": 0.25, "batch_size": 2, "precision": "float32"}


@pytest.fixture(scope="module")
def translator(miso_runs):
    return guidegan_cli.load(miso_runs["fast"], "cpu", task="miso")


def get_process_state():
    return {
        "random": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "environment": dict(os.environ),
        "flags": (torch.is_grad_enabled(), torch.get_num_threads(), torch.backends.cudnn.benchmark),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
    }


def train_depth(data, **options):
    return guidegan_cli.train("depth", data=data, out="run", set=DEPTH_SETTINGS, device="cpu", **options)


def test_train_and_evaluate_preserve_the_process_state(depth_dataset):
    expected, training_updates, evaluation_updates = get_process_state(), [], []
    run = train_depth(depth_dataset, steps=2, seed=None, progress=training_updates.append)
    assert get_process_state() == expected
    assert (run.steps, run.interrupted) == (2, False)
    assert [(update.step, update.fraction) for update in training_updates] == [(1, 0.5), (2, 1)]
    scores = guidegan_cli.evaluate(
        "depth", model=run.model, data=depth_dataset, scale=4, progress=evaluation_updates.append
    )
    assert get_process_state() == expected
    assert scores.images == len(evaluation_updates) == 3
    assert scores.metrics["rmse"] > 0


def test_training_runs_on_another_thread(depth_dataset):
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(train_depth, depth_dataset, steps=1).result().steps == 1


def test_training_ignores_the_callers_no_grad_mode(depth_dataset):
    with torch.no_grad():
        assert train_depth(depth_dataset, steps=1).steps == 1
        assert not torch.is_grad_enabled()


def test_stop_event_saves_a_resumable_run(depth_dataset):
    stop = Event()
    result = train_depth(depth_dataset, steps=2, stop=stop, progress=lambda _: stop.set())
    assert (result.steps, result.interrupted) == (1, True)
    assert guidegan_cli.train("depth", out="run", resume=True, device="cpu").steps == 2


def test_piped_progress_shows_losses_and_the_validation_score(depth_dataset):
    options = [f"--set={key}={value}" for key, value in DEPTH_SETTINGS.items()]
    messages = run_cli("train", "depth", "--data", depth_dataset, "--steps", 2, *options).stderr
    (line,) = [line for line in messages.splitlines() if line.startswith("100%")]
    assert "validation " in line
    assert "losses l1" in line


def test_ablate_scores_each_variant(depth_dataset):
    result = guidegan_cli.ablate(
        "depth", data=depth_dataset, table=2, steps=1, set=DEPTH_SETTINGS | {"network.width": 0.04}
    )
    assert len(result.rows) == 3
    assert all(row.metrics["rmse"] > 0 for row in result.rows)


def test_model_card_has_hub_metadata_and_no_local_path(miso_runs, miso_dataset):
    card = ModelCard.load(miso_runs["fast"] / "README.md")
    assert (card.data.pipeline_tag, card.data.tags) == ("image-to-image", ["guidegan", "miso"])
    assert miso_dataset.parent.name not in card.text
    assert "(samples/0000002.jpg)" in card.text
    assert (miso_runs["fast"] / "samples/0000002.jpg").is_file()


def test_every_input_type_gives_the_same_output(translator, photo):
    pixels = np.array(Image.open(photo))
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    (expected,) = translator.translate(photo, seed=None)
    sources = [str(photo), photo.read_bytes(), io.BytesIO(photo.read_bytes()), pixels, tensor, tensor / 255]
    for batch in (sources, torch.stack([tensor, tensor]), np.stack([pixels, pixels])):
        outputs = translator.translate_batch(batch)
        assert len(outputs) == len(batch)
        for (output,) in outputs:
            np.testing.assert_array_equal(read_pixels(output), read_pixels(expected))


def test_batch_pairs_each_input_with_its_guide():
    photos, depths = zip(*(make_box_scene(np.random.default_rng(seed)) for seed in range(2)), strict=True)
    inputs, model = np.stack(depths)[:, ::4, ::4].astype(np.float32), guidegan_cli.load("depth", "cpu")
    guides = torch.from_numpy(np.stack(photos)).permute(0, 3, 1, 2)
    outputs = model.translate_batch(torch.from_numpy(inputs)[:, None], guides)
    np.testing.assert_array_equal(outputs[1], model.translate(inputs[1], guide=photos[1]))
    with pytest.raises(UsageError, match="`guides`"):
        model.translate_batch(inputs, guides[:1])
    with pytest.raises(guidegan_cli.GuideganError, match="takes one `guide`"):
        model.translate_batch(inputs[:2], [guides[0], [guides[1], guides[1]]])


def test_batch_rejects_a_single_path(translator, photo):
    with pytest.raises(UsageError, match="`images`"):
        translator.translate_batch(str(photo))


def test_errors_name_keywords(translator, photo):
    with pytest.raises(UsageError, match="`z_samples`"):
        translator.translate(photo, z_samples=0)
    with pytest.raises(UsageError, match="`scale`"):
        guidegan_cli.evaluate("depth", scale=1)
    with pytest.raises(UsageError, match="`batch_size`"):
        guidegan_cli.train("miso", batch_size=2)
    with pytest.raises(GuideganError, match="not a pose model"):
        guidegan_cli.load("depth", task="pose")


def test_translate_files_continues_after_a_failure(translator, photo):
    Path("empty.png").touch()
    updates = []
    failed, translated = translator.translate_files(["empty.png", photo], "out", format="webp", progress=updates.append)
    assert "empty.png" in failed.error
    assert Image.open(translated.outputs[0]).format == "WEBP"
    assert [(update.completed, update.total) for update in updates] == [(1, 2), (2, 2)]


def test_skip_existing_writes_only_the_missing_outputs(miso_runs, photo):
    arguments = ["translate", photo, "--model", miso_runs["fast"], "-o", "out", "-n", 2, "--format", "jpg"]
    run_cli(*arguments)
    paths = sorted(Path("out").glob("photo*"))
    assert [Image.open(path).format for path in paths] == ["JPEG"] * 3
    expected = paths[1].read_bytes()
    paths[0].write_bytes(b"edited")
    paths[1].unlink()
    run_cli(*arguments, "--skip-existing")
    assert sorted(Path("out").glob("photo*")) == paths
    assert [path.read_bytes() for path in paths[:2]] == [b"edited", expected]


def test_sketch_without_a_model_suggests_a_texture_model(photo):
    draw_ellipse(np.random.default_rng(0), sketch=True, side=256).save("sketch.png")
    assert "texture" in get_error_line("translate", "sketch.png", "--guide", photo)


def test_preset_names_are_separate_words():
    assert {preset.name for preset in guidegan_cli.list_presets()} <= set(run_cli("presets").stdout.split())


@pytest.mark.parametrize("task", DATASET_FIXTURES)
def test_precision_changes_the_losses(task, request):
    overrides = {"batch_size": 2, "network": {"width": 0.125}}
    overrides["data"] = {"root": str(request.getfixturevalue(DATASET_FIXTURES[task]))}
    overrides["data" if task == "depth" else "network"] |= {"crop": (32, 32)} if task == "depth" else {"size": 32}
    overrides |= {"backbone": "none"} if task in ("miso", "pix2pix") else {}
    losses = []
    for precision in ("float32", "float32", "bfloat16"):
        dataset = make_dataset(resolve_config(task, None, overrides | {"precision": precision}))
        trainer = Trainer(dataset, torch.device("cpu"), DistributedContext())
        run_step(trainer)  # A zero-initialized output layer hides the precision in the first step.
        losses.append({name: value.item() for name, value in run_step(trainer).items()})
    assert losses[0] == losses[1] != losses[2]

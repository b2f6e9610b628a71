"""Run directories written by earlier releases give the results that they gave then, and resume."""

import shutil

import numpy as np
import pytest
from safetensors.torch import load_file

import guidegan_cli
from tests.helpers.cli import run_cli_json
from tests.helpers.data import STANDING, draw_ellipse, draw_figure, make_box_scene, read_pixels
from tests.helpers.paths import PROJECT_ROOT
from tests.helpers.training import DATASET_FIXTURES

RUN_DIRECTORIES = sorted((PROJECT_ROOT / "tests/fixtures").glob("format*/*"))


def make_translate_arguments(task):
    """Return the input and keywords from which each run's `result.png` was made."""
    photo, depth = make_box_scene(np.random.default_rng(0))
    return {
        "miso": (photo, {}),
        "pix2pix": (photo, {}),
        "depth": (depth[2::4, 2::4], {"guide": photo}),
        "pose": (draw_figure(STANDING, (200, 60, 20)), {"guide": np.add(STANDING, (5, 0))}),
        "texture": (draw_ellipse(np.random.default_rng(0), sketch=True), {"guide": photo}),
    }[task]


def test_every_task_has_a_stored_run():
    tasks = {path.name.partition("-")[0] for path in RUN_DIRECTORIES}
    assert tasks == DATASET_FIXTURES.keys()


@pytest.mark.parametrize("stored_run", RUN_DIRECTORIES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_stored_run_reproduces_its_result_and_resumes(stored_run, request):
    shutil.copytree(stored_run, "run")
    task = stored_run.name.partition("-")[0]
    source, keywords = make_translate_arguments(task)
    (result,) = guidegan_cli.load("run").translate(source, **keywords)
    assert np.abs(np.asarray(result) - read_pixels("run/result.png")).max() <= 1

    dataset = request.getfixturevalue(DATASET_FIXTURES[task])
    assert run_cli_json("train", task, "--resume", "--out", "run", "--data", dataset, "--steps", 4)["steps"] == 4
    state = load_file("run/state.safetensors")
    step_counts = {tensor.item() for name, tensor in state.items() if name.endswith(".step")}
    assert sum(step_counts) == 4  # Depth's networks take turns.

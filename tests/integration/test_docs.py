"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.image_writing import write_animation
from scripts.generate_configuration_reference import OUTPUT_PATH, render_reference
from tests.helpers.cli import run_cli
from tests.helpers.data import STANDING, draw_ellipse, make_openpose_json, write_ellipses
from tests.helpers.paths import PROJECT_ROOT
from tests.helpers.training import TINY, TINY_DEPTH, TINY_PAIRED

PAGES = [PROJECT_ROOT / "README.md", *sorted(PROJECT_ROOT.glob("docs/**/*.md"))]
GUIDES = ["translating", "training", "gpus", "pix2pix", "depth", "pose", "texture", "evaluating", "supplements"]
EXAMPLE_PAGES = [PROJECT_ROOT / "README.md", *(PROJECT_ROOT / f"docs/guides/{name}.md" for name in GUIDES)]


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.name)
def test_examples_run(page, photo, miso_dataset, depth_dataset, pose_dataset, texture_dataset):
    for directory in ("holiday", "walk"):
        Path(directory).mkdir()
    for name in ("photo.jpg", "painting.jpg", "holiday/beach.jpg", "person.jpg", "fabric.jpg", "leather.jpg"):
        Image.open(photo).save(name)
    for name in ("pose.json", "walk/1.json", "walk/2.json"):
        Path(name).write_text(make_openpose_json(STANDING))
    for source, name in [
        (miso_dataset, "folders"),
        (depth_dataset, "frames"),
        (pose_dataset, "people"),
        (texture_dataset, "shoes"),
    ]:
        shutil.copytree(source, f"my-{name}")
    for side in ("before", "after"):
        write_ellipses(Path("my-pairs", side))
    for domain in "AB":
        write_ellipses(Path(f"my-folders/test{domain}"))
    draw_ellipse(np.random.default_rng(0), sketch=True, side=128).save("sketch.png")
    Image.open(photo).convert("L").resize((30, 20)).point(lambda level: 1 + level // 2).save("depth.png")
    write_animation([Image.open(photo)] * 2, OutputFile(Path("clip.mp4"), overwrite=True))
    text = page.read_text(encoding="utf-8")
    runnable = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    commands = [shlex.split(line, comments=True) for line in re.findall(r"^guidegan (.*)", runnable, re.MULTILINE)]
    assert commands
    for command in commands:
        tiny = {"miso": TINY, "depth": TINY_DEPTH}.get(command[1], TINY_PAIRED) if command[1:] else []
        shortened = {"interpolate": ["--frames", 2, "--grid", "2x1"], "train": ["--steps", 1, *tiny]}
        shortened["ablate"] = shortened["train"]
        lines = run_cli(*command, *shortened.get(command[0], [])).stdout.splitlines()
        if command[0] in ("eval", "ablate"):
            assert re.search("RMSE|L1", lines[0]) and re.search(r"\d$", lines[1])
        else:
            assert lines and all(Path(path).exists() for path in lines)
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("script", sorted(PROJECT_ROOT.glob("benchmarks/*.py")), ids=lambda script: script.name)
def test_benchmarks_find_what_they_import(script, monkeypatch):
    monkeypatch.syspath_prepend(PROJECT_ROOT)
    assert runpy.run_path(str(script))["__doc__"]


def test_configuration_reference_is_current():
    assert OUTPUT_PATH.read_text(encoding="utf-8") == render_reference(), "Run `make docs`."

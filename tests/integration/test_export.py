"""`export` checks each file against `translate` itself. These use the files as their users do, at a third size."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

import guidegan_cli
from guidegan_cli.tasks.miso.export import get_export_specs
from tests.helpers.cli import get_error_line, run_cli_json
from tests.helpers.data import STANDING, draw_ellipse, draw_figure, make_box_scene, read_pixels
from tests.helpers.paths import PROJECT_ROOT


def export_and_load(model, out):
    (path,) = run_cli_json("export", "--model", model, "--out", out)["outputs"]
    assert str(PROJECT_ROOT).encode() not in Path(path).read_bytes()
    if out.endswith(".pt2"):
        return lambda **inputs: torch.export.load(path).module()(*map(torch.tensor, inputs.values())).numpy()
    return lambda **inputs: onnxruntime.InferenceSession(path).run(None, inputs)[0]


def test_the_manuals_example_runs_on_onnxruntime_alone(photo, monkeypatch):
    monet = guidegan_cli.load("monet", "cpu")
    endings = [(graph.stem_suffix, graph.metadata["to"]) for graph in get_export_specs(monet.model)]
    assert endings == [("", "monet"), ("_encoder", "monet"), ("_reverse", "photo"), ("_reverse_encoder", "photo")]
    monkeypatch.setattr(
        "guidegan_cli.tasks.miso.export.get_export_specs", lambda model: get_export_specs(model)[:2]
    )  # half the time
    assert run_cli_json("export")["outputs"] == ["monet.onnx", "monet_encoder.onnx"]
    Image.open(photo).resize((700, 533)).save("photo.jpg")
    Image.open(photo).rotate(90).save("painting.jpg")
    (example,) = re.findall(
        r"```python\n(import json.*?)```", (PROJECT_ROOT / "docs/guides/export.md").read_text(), re.DOTALL
    )
    alone = "import sys; sys.modules.update(torch=None, guidegan_cli=None)\n"
    subprocess.run([sys.executable, "-c", alone + example], check=True)
    for name, options in {"first.png": {}, "matched.png": {"style": "painting.jpg"}}.items():
        assert np.abs(read_pixels(name) - read_pixels(monet.translate("photo.jpg", **options)[0])).mean() < 0.5
    first = onnxruntime.InferenceSession("monet.onnx").get_inputs()[0]
    assert (first.name, first.shape, first.type) == ("image", ["height", "width", 3], "tensor(uint8)")


def test_semantic_generator_is_exported_with_its_backbone(semantic_run, photo, monkeypatch):
    monkeypatch.setattr("guidegan_cli.tasks.miso.export.get_export_specs", lambda model: get_export_specs(model)[:1])
    translator = guidegan_cli.load(semantic_run, "cpu")
    style = translator.model.sample_styles(1, 1, seed=0)[0].numpy()
    result = export_and_load(semantic_run, "semantic.onnx")(image=np.array(Image.open(photo)), style=style)
    assert np.abs(result - read_pixels(translator.translate(photo)[0])).mean() < 0.5


def test_depth_fills_holes_and_keeps_measurements_at_ratio_one(depth_runs):
    enlarge, (guide, ground_truth) = (
        export_and_load(depth_runs["fast"], "depth.onnx"),
        make_box_scene(np.random.default_rng(0), 70, 50),
    )
    depth = ground_truth.astype(np.float32)
    depth[10:30, 20:50] = np.nan
    result, (expected,) = (
        enlarge(depth=depth, guide=guide),
        guidegan_cli.load(depth_runs["fast"]).translate(depth, guide=guide),
    )
    assert np.array_equal(result[:10], ground_truth[:10]) and np.allclose(result, expected, rtol=0.005)


def test_pose(pose_runs):
    person = draw_figure(STANDING, "teal").resize((96, 96))
    result = export_and_load(pose_runs["fast"], "pose.onnx")(
        image=np.array(person), joints=3 * STANDING.astype(np.float32)
    )
    (expected,) = guidegan_cli.load(pose_runs["fast"]).translate(person, guide=3 * STANDING)
    assert np.abs(result - read_pixels(expected)).max() <= 3


@pytest.mark.parametrize(("arch", "out"), [("fast", "texture.pt2"), ("paper", "texture.onnx")])
def test_texture(texture_runs, photo, arch, out):
    # On a larger sketch, `translate` renders a finer pattern than the graph does.
    side = guidegan_cli.load(texture_runs[arch]).model.spec.network.size
    sketch, at = draw_ellipse(np.random.default_rng(0), sketch=True, side=side), (0.47 * side, 0.55 * side, 0.26 * side)
    result = export_and_load(texture_runs[arch], out)(
        image=np.array(sketch), patch=np.array(Image.open(photo)), at=np.array(at, np.float32)
    )
    (expected,) = guidegan_cli.load(texture_runs[arch]).translate(sketch, guide=photo, at=[at])
    assert np.abs(result - read_pixels(expected)).mean() < 0.5


def test_a_file_that_differs_is_not_kept_nor_are_the_others_of_its_set(monkeypatch):
    def get_encoder_specs(model):
        _, good, _, other = get_export_specs(model)
        return [good, replace(other, compute_expected=lambda *inputs: good.compute_expected(*inputs) + 1)]

    monkeypatch.setattr("guidegan_cli.tasks.miso.export.get_export_specs", get_encoder_specs)
    Path("m_encoder.pt2").write_text("old")
    assert "m_reverse_encoder.pt2: not kept" in get_error_line("export", "--out", "m.pt2")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("m_encoder.pt2", "old")]


def test_a_program_carries_its_metadata_and_replaces_nothing(monkeypatch):
    monkeypatch.setattr("guidegan_cli.tasks.miso.export.get_export_specs", lambda model: get_export_specs(model)[1:2])
    Path("monet_encoder.pt2").touch()
    (path,), extra = run_cli_json("export", "--format", "pt2")["outputs"], {"to": ""}
    torch.export.load(path, extra_files=extra)
    assert (path, json.loads(extra["to"])) == ("monet-2_encoder.pt2", "monet")
    assert "cannot write '.onnx'" in get_error_line("export", "--format", "pt2", "--out", "a.onnx", status=2)
    assert "Did you mean 'onnx'" in get_error_line("export", "--format", "onx", status=2)

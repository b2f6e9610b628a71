import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import guidegan_cli
from guidegan_cli.tasks.depth.model import DepthModel
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import make_box_scene, write_rgbd_frames


def resize_with_pillow(depth, size):
    return np.asarray(Image.fromarray(depth).resize(size, Image.Resampling.BICUBIC))


@pytest.mark.parametrize("protocol", ["bicubic", "corner", "centre"])
def test_scores_are_each_images_error_inside_the_border_averaged(depth_dataset, protocol):
    model, found = guidegan_cli.load("depth"), {"model": [], "plain": []}
    for path in sorted((depth_dataset / "test/depth").iterdir()):
        ground_truth = np.asarray(Image.open(path), np.float32)[:45, :60]
        small = {
            "bicubic": resize_with_pillow(ground_truth, (12, 9)),
            "corner": ground_truth[4::5, 4::5],
            "centre": ground_truth[2::5, 2::5],
        }[protocol]
        guide = Image.open(depth_dataset / "test/rgb" / path.name).crop((0, 0, 60, 45))
        results = model.translate(small, guide=guide, protocol=protocol)[0], resize_with_pillow(small.copy(), (60, 45))
        for name, result in zip(found, results, strict=True):
            error = (result - ground_truth)[6:-6, 6:-6]
            found[name].append([np.sqrt(np.mean(error**2)), np.abs(error).mean()])
    record = run_cli_json("eval", "depth", "--data", depth_dataset, "--scale", 5, "--protocol", protocol)
    assert (record["images"], record["protocol"], record["scale"]) == (3, protocol, 5)
    for name, metrics in [("model", record["metrics"]), ("plain", record["baselines"]["bicubic"])]:
        assert [metrics["rmse"], metrics["mae"]] == pytest.approx(np.mean(found[name], 0), rel=1e-3)


def test_without_arguments_it_scores_the_sample_and_names_the_protocol():
    result = run_cli("eval", "depth", "--scale", 16)
    title, model, plain = result.stdout.splitlines()
    assert "bicubic protocol, ×16" in title and "motorcycle" in result.stderr
    assert float(model.split()[1]) < 0.85 * float(plain.split()[1])


def test_holes_are_not_scored():
    write_rgbd_frames(Path("holed"), 1)
    Path("holed/depth/0.png").unlink()
    depth = np.full((48, 64), 2.0)
    depth[10:14], depth[20], depth[:, 30], depth[:, 40] = 0, -5, np.nan, np.inf
    np.save("holed/depth/0.npy", depth)
    record = run_cli_json("eval", "depth", "--data", "holed", "--scale", 4, "--protocol", "centre")
    assert record["metrics"]["rmse"] < 1e-5 and record["baselines"]["bicubic"]["rmse"] < 1e-5


def test_the_model_sees_nothing_of_the_ground_truth_but_the_samples(monkeypatch):
    seen, upsample = [], DepthModel.predict
    monkeypatch.setattr(DepthModel, "predict", lambda *args: seen.append(upsample(*args)) or seen[-1])
    write_rgbd_frames(Path("set"), 1)
    _, depth = make_box_scene(np.random.default_rng(0))
    for spike in (3000, 60000):
        depth[8, 8] = spike
        Image.fromarray(depth).save("set/depth/0.png")
        run_cli("eval", "depth", "--data", "set", "--scale", 4, "--protocol", "centre")
    assert np.array_equal(seen[0].depth, seen[-1].depth)


def test_several_models_with_images_and_a_bad_frame(depth_runs):
    write_rgbd_frames(Path("set"), 2)
    Path("set/rgb/0.png").write_text("broken")
    names = ["depth", str(depth_runs["paper"])]
    record = run_cli_json("eval", "depth", "--data", "set", "--out", "out", *(f"--model={n}" for n in names), status=1)
    assert (list(record["models"]), record["images"], len(record["failed"])) == (names, 1, 1)
    (image,) = json.loads(Path("out/scores_bicubic_x8.json").read_text())["images"]
    assert image == {"name": "1", "scores": record["models"] | record["baselines"]}
    width, height = Image.open("out/1_bicubic_x8.png").size
    assert (width // 64, height // (48 + 20)) == (5, 3)


def test_invalid_requests():
    assert "not a depth model" in get_error_line("eval", "depth", "--model", "monet")
    assert "less than or equal to 32" in get_error_line("eval", "depth", "--scale", 33, status=2)
    assert "no such directory" in get_error_line("eval", "depth", "--data", "nowhere")
    assert "takes no --scale" in get_error_line("eval", "depth", "--protocol", "holes", "--scale", 4, status=2)


def test_completion_protocols_score_only_the_missing_pixels():
    photo, ground_truth = make_box_scene(np.random.default_rng(0), 640, 480)
    mask = np.ones((480, 640), np.uint16)
    mask[100:300, 200:330] = 0
    for name, array in {"set/rgb/0.png": photo, "set/depth/0.png": ground_truth, "masks/0.png": mask}.items():
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(array).save(name)
    points = (np.random.default_rng(0).permutation(228 * 304) < 500).reshape(228, 304)
    cases = [
        (["--masks", "masks"], np.s_[16:-16, 16:-16], mask[16:-16, 16:-16] > 0, "nearest"),
        (["--protocol", "sparse"], np.s_[12:-12:2, 16:-16:2], points, "linear"),
    ]
    for options, window, is_given, baseline in cases:
        expected = ground_truth[window].astype(np.float32)
        (result,) = guidegan_cli.load("depth").translate(expected * is_given, guide=photo[window])
        record = run_cli_json("eval", "depth", "--data", "set", *options)
        assert record["metrics"]["mae"] == pytest.approx(np.abs(result - expected)[~is_given].mean(), rel=1e-3)
        assert list(record["baselines"]) == [baseline]

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import guidegan_cli
from guidegan_cli.inference import features
from guidegan_cli.media.depth.io import read_depth
from guidegan_cli.tasks.depth.options import DepthOptions
from guidegan_cli.tasks.depth.predictor import DepthPredictor
from tests.helpers.cli import get_error_line, run_cli_json
from tests.helpers.data import STANDING, draw_ellipse, draw_figure, make_box_scene, make_openpose_json, read_pixels


@pytest.fixture(autouse=True)
def files():
    photo, depth = make_box_scene(np.random.default_rng(0))
    Image.fromarray(photo).save("photo.png")
    Image.fromarray(depth[::4, ::4]).save("depth.png")
    draw_figure(STANDING, "red").save("person.png")
    Path("pose.json").write_text(make_openpose_json(STANDING))
    draw_ellipse(np.random.default_rng(0), sketch=True).save("sketch.png")


def test_cells_are_the_labelled_channels_before_and_after(depth_runs, monkeypatch):
    monkeypatch.setattr(features, "make_image_grid", lambda rows: rows)
    model, seen = guidegan_cli.load(depth_runs["paper"]).model, {}

    def record_features(_, before, after):
        seen.update(before=before, after=after)

    model.upsampler.network.bft_layers[1].register_forward_hook(record_features)
    rows = features.render_features(
        DepthPredictor(model, DepthOptions()), read_depth("depth.png"), [Image.open("photo.png")]
    )
    assert [len(row) for row in rows] == [10] * 7 + [5]  # the fourth transformation leaves the guide alone
    for row, moment in zip(rows[2:4], ("before", "after"), strict=True):
        assert len({cell.caption for cell in row}) == 10
        for cell in row:
            number, branch, when, channel = cell.caption.split()
            assert (number, when) == ("2", moment)
            ground_truth = seen[moment][["input", "guide"].index(branch)][0, int(channel[1:])]
            shown = cell.image.convert("L").resize(ground_truth.shape[::-1], Image.Resampling.BOX)
            assert (
                np.corrcoef(
                    np.ravel(shown),
                    np.clip(ground_truth.numpy(), *np.percentile(ground_truth.numpy(), [2, 98])).flatten(),
                )[0, 1]
                > 0.95
            )


def test_the_seed_fixes_the_channels_and_no_file_is_replaced():
    command = ["features", "depth.png", "--guide", "photo.png", "--seed"]
    paths = [run_cli_json(*command, seed)["results"][0]["outputs"][0] for seed in (0, 0, 1)]
    assert len(set(paths)) == 3
    assert [np.array_equal(read_pixels(paths[0]), read_pixels(path)) for path in paths[1:]] == [True, False]
    assert "overwritten" in get_error_line(*command, 0, "--out", "photo.png", status=2)
    assert "A miso model takes no --guide" in get_error_line(*command, 0, "--model", "monet", status=2)


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_pose_and_texture_have_maps_too(pose_runs, texture_runs, arch):
    for source, guide, runs in [("person.png", "pose.json", pose_runs), ("sketch.png", "photo.png", texture_runs)]:
        run_cli_json("features", source, "--guide", guide, "--model", runs[arch], "--out", "maps.png")
        assert Image.open("maps.png").width == 4 + 10 * 132

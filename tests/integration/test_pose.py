import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch.testing import assert_close

import guidegan_cli
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.tasks.pose.heatmaps import draw_skeleton
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import STANDING, draw_figure, make_openpose_json, read_pixels
from tests.helpers.training import TINY_PAIRED, make_module

LEFT, RIGHT = np.add(STANDING, (-7, 0)), np.add(STANDING, (7, 0))
COLOR = 20, 150, 190


@pytest.fixture(autouse=True)
def person():
    draw_figure(LEFT, COLOR).save("person.png")
    Path("pose.json").write_text(make_openpose_json(RIGHT))


@pytest.fixture
def translate_pose(pose_runs):
    def translate_pose(*options, source="person.png"):
        (result,) = run_cli_json("translate", source, "--model", pose_runs["fast"], *options)["results"]
        return Image.open(result["outputs"][0])

    return translate_pose


def get_figure_center(image):
    """Return how far across the image its figure stands."""
    return (
        np.average(np.arange(image.width) + 0.5, weights=(read_pixels(image.convert("RGB"))[..., 0] < 150).sum(0))
        / image.width
    )


def make_training_module(people, arch, **data):
    settings = {
        "arch": arch,
        "batch_size": 8,
        "network": {"size": 32, "width": 0.1},
        "data": {"root": str(people), **data},
    }
    return make_module(resolve_config("pose", None, settings))


def test_a_new_person_keeps_the_color_and_takes_the_pose(translate_pose):
    result = translate_pose("--guide", "pose.json")
    assert get_figure_center(result) == pytest.approx(23.5 / 32, abs=0.04)
    assert np.abs(read_pixels(result)[18, 23] - COLOR).max() < 45


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_any_size_of_image_keeps_its_size_and_the_api_takes_arrays(pose_runs, arch):
    model = guidegan_cli.load(pose_runs[arch])
    for size in [(1, 1), (50, 131), (300, 20)]:
        assert [image.size for image in model.translate(Image.new("RGB", size), guide=np.stack([LEFT, RIGHT]))] == [
            size
        ] * 2
    assert model.translate("person.png", guide=RIGHT) == model.translate("person.png", guide="pose.json")


def test_keypoints_are_rescaled_to_the_image(translate_pose):
    expected = read_pixels(translate_pose("--guide", "pose.json"))
    large = (RIGHT + 0.5) * 10 - 0.5
    Path("stated.json").write_text(make_openpose_json(large, canvas_width=320, canvas_height=320))
    Path("large.json").write_text(make_openpose_json(large))
    Path("fractions.json").write_text(make_openpose_json((RIGHT + 0.5) / 32))
    for options in (["stated.json"], ["large.json", "--frame", "320x320"], ["fractions.json"]):
        assert np.abs(read_pixels(translate_pose("--guide", *options)) - expected).max() <= 1
    draw_figure(LEFT * 10, COLOR, 320).save("large.png")
    assert get_figure_center(translate_pose("--guide", "large.json", source="large.png")) == pytest.approx(
        23.5 / 32, abs=0.04
    )
    # With nothing to say where it belongs, a pose outside the image, or lost in its corner, goes to the middle.
    assert get_figure_center(translate_pose("--guide", "large.json")) == pytest.approx(0.5, abs=0.05)
    assert get_figure_center(translate_pose("--guide", "pose.json", source="large.png")) == pytest.approx(0.5, abs=0.05)


def test_a_sequence_is_an_animation_in_order(translate_pose, pose_dataset):
    Path("walk").mkdir()
    for number, joints in enumerate([[LEFT], [], [STANDING], [RIGHT]]):
        Path(f"walk/clip_{number}_keypoints.json").write_text(make_openpose_json(*joints))
    files = [option for path in sorted(Path("walk").iterdir()) for option in ("--guide", path)]
    table = ["--guide", pose_dataset / "annotation-test.csv"]
    for options, kind in [(["--guide", "walk"], "GIF"), ([*files, "--out", "a.png"], "PNG"), (table, "GIF")]:
        animation = translate_pose(*options)
        assert (animation.format, animation.n_frames) == (kind, 3)
        places = [animation.seek(frame) or get_figure_center(animation) for frame in range(3)]
        assert places == pytest.approx([9.5 / 32, 16.5 / 32, 23.5 / 32], abs=0.05)
    assert np.array_equal(
        read_pixels(translate_pose(*table, "--pose", "0_2")), read_pixels(translate_pose("--guide", "pose.json"))
    )


def test_a_directory_pairs_by_name_with_openposes_ending(pose_runs):
    for directory in ("photos", "poses"):
        Path(directory).mkdir()
    for name in "abc":
        shutil.copy("person.png", f"photos/{name}.png")
    Path("poses/a_keypoints.json").write_text(make_openpose_json(RIGHT))
    Path("poses/b.json").write_text(make_openpose_json(LEFT))
    record = run_cli_json("translate", "photos", "--guide", "poses", "--model", pose_runs["fast"], status=1)
    assert [get_figure_center(Image.open(each["outputs"][0])) > 0.5 for each in record["results"]] == [True, False]
    assert "c.png: has no guide" in record["failed"][0]["error"]


def test_of_several_people_one_must_be_chosen(translate_pose, pose_runs):
    Path("two.json").write_text(make_openpose_json(RIGHT, LEFT))
    command = ["translate", "person.png", "--guide", "two.json", "--model", pose_runs["fast"]]
    assert "two.json: has 2 people" in get_error_line(*command)
    assert "no person 3" in get_error_line(*command, "--person", 3)
    assert [
        get_figure_center(translate_pose("--guide", "two.json", "--person", number)) > 0.5 for number in (1, 2)
    ] == [
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("options", "message", "status"),
    [
        (["--guide", "nobody.json"], "no person with any joint", 1),
        (["--guide", "notes.txt"], "a photo, a video, or keypoints", 1),
        (["--guide", "pose.json", "--pose", "poze"], "Did you mean 'pose'", 1),
        (["--guide", "pose.json", "--guide", "pose.json", "--out", "a.jpg"], "cannot hold an animation", 1),
        (["--guide", "pose.json", "--at", "1,1,1"], "takes no --at", 2),
        (["--guide", "pose.json", "--frame", "wide"], "WIDTHxHEIGHT", 2),
        ([], "needs --guide", 2),
    ],
)
def test_invalid_use_is_named(pose_runs, options, message, status):
    Path("notes.txt").touch()
    Path("nobody.json").write_text(make_openpose_json())
    assert message in get_error_line("translate", "person.png", "--model", pose_runs["fast"], *options, status=status)


def test_joints_stay_on_the_figure_through_mirroring_and_shifts(pose_dataset):
    task = make_training_module(pose_dataset, "paper", shift=0.05)
    _, guide, ground_truth, _ = task.preprocess_batch(task.dataset.get_batch(0, range(8)))
    columns = torch.arange(32.0)
    figures, noses = (ground_truth.amin(1) < 0.9).sum(1), guide[:, 0].sum(1)
    assert_close(*((maps * columns).sum(1) / maps.sum(1) for maps in (figures, noses)), atol=0.3, rtol=0)
    right_wrist, left_wrist = (guide[:, joint].sum(1).argmax(1) for joint in (4, 7))
    assert (right_wrist < left_wrist).all()  # they all face the camera, mirrored or not


def test_the_papers_step_is_least_squares_and_100_l1(pose_dataset):
    task = make_training_module(pose_dataset, "paper")
    image, guide, ground_truth, _ = batch = task.preprocess_batch(task.dataset.get_batch(0, range(2)))
    found = {
        phase: sum(weight * value for weight, value in losses.values())
        for phase, losses in task.iter_phase_losses(batch)
    }
    output = task.model.network(image, guide)
    real, fake = (task.networks["discriminator"](torch.cat([image, guide, each], 1)) for each in (ground_truth, output))
    ones = torch.ones_like(real)
    expected = {
        "discriminator": (F.mse_loss(real, ones) + F.mse_loss(fake, 0 * ones)) / 2,
        "generator": F.mse_loss(fake, ones) + 100 * F.l1_loss(output, ground_truth),
    }
    assert_close(found, expected)


def test_published_names_resaved_tables_and_bad_images_train_and_nothing_is_written_beside_them(pose_dataset):
    shutil.copytree(pose_dataset, "data")
    pairs = Path("data/pairs-train.csv").rename("data/market-pairs-train.csv")
    pairs.write_text("\ufeff" + pairs.read_text().replace(",", ";") + "\r\n;\r\n0_0.png;lost.png")
    Path("data/train/0_0.png").write_bytes(b"cut")
    before = sorted(Path("data").rglob("*"))
    messages = run_cli("train", "pose", "--data", "data", "--steps", 1, *TINY_PAIRED).stderr
    assert "skipping 1 of 73 pairs" in messages and messages.count("0_0.png") == 1
    assert sorted(Path("data").rglob("*")) == before
    pairs.unlink()
    assert "no *pairs-train.csv" in get_error_line("train", "pose", "--data", "data")


def test_a_resumed_run_ends_where_an_unbroken_one_does(pose_dataset):
    options = [
        "train",
        "pose",
        "--data",
        pose_dataset,
        *TINY_PAIRED,
        "--set",
        "optimiser.decay_share=0",
        "--set",
        "lambdas.adv=1",
    ]
    run_cli(*options, "--steps", 3, "--out", "whole")
    run_cli(*options, "--steps", 1, "--out", "parts")
    run_cli("train", "pose", "--resume", "--steps", 3, "--out", "parts", "--device", "cpu")
    assert_close(*(load_file(f"{name}/state.safetensors") for name in ("whole", "parts")), atol=0, rtol=0)
    assert json.loads(Path("parts/metrics.jsonl").read_text().splitlines()[-1])["step"] == 3


@pytest.mark.parametrize("task", ["pose", "texture"])
def test_bfloat16_gives_nearly_the_same_first_loss(task, pose_dataset, texture_dataset):
    losses = []
    for precision in ("float32", "bfloat16"):
        options = ["--steps", 1, "--out", precision, "--set", f"precision={precision}", *TINY_PAIRED]
        run_cli("train", task, "--data", pose_dataset if task == "pose" else texture_dataset, *options)
        losses.append(json.loads(Path(precision, "metrics.jsonl").read_text())["l1"])
    assert losses[1] != losses[0] and losses[1] == pytest.approx(losses[0], rel=0.03)


def test_a_stick_figure_may_lack_whole_limbs():
    joints = np.full((18, 2), np.nan)
    assert draw_skeleton(joints, (32, 32)).getbbox() is None
    joints[1:3] = (20, 10), (10, 10)
    assert draw_skeleton(joints, (32, 32)).getbbox() == (9, 9, 22, 12)

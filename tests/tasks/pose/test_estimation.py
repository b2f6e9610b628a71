"""Pose estimation through torchvision's own loading code, with constructed weights in place of the published ones."""

from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models import detection

import guidegan_cli
from guidegan_cli.errors import GuideganError
from guidegan_cli.tasks.pose import estimation
from tests.helpers.video import write_test_video

WEIGHTS_NAME = Path(detection.KeypointRCNN_ResNet50_FPN_Weights.COCO_V1.url).name


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    def raise_url_error(*_, **__):
        raise URLError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", raise_url_error)
    monkeypatch.setattr(estimation, "load_estimator", estimation.load_estimator.__wrapped__)


@pytest.fixture
def stub_estimator(monkeypatch):
    """Finds one person, with every joint at the center of the brightest pixel, and with an unsure nose."""

    def detect(images):
        row, column = np.unravel_index(images[0].sum(0).argmax().item(), images[0].shape[1:])
        points = torch.tensor([column + 0.5, row + 0.5, 1]).expand(1, 17, 3)
        return [{"keypoints": points, "keypoints_scores": torch.tensor([[-1.0] + [9.0] * 16])}]

    monkeypatch.setattr(estimation, "load_estimator", lambda: detect)


def draw_square(size, left, top, side):
    image = Image.new("RGB", size)
    image.paste("white", (left, top, left + side, top + side))
    return image


def test_cached_weights_are_loaded_and_run(monkeypatch, capsys):
    monkeypatch.setattr(estimation, "WORKING_SIDE", 64)
    monkeypatch.setattr(estimation, "PROPOSAL_COUNT", 1)
    with torch.device("meta"):
        shapes = detection.keypointrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    # Expanded scalars keep the file small. With zero kernels, only the biases decide the result.
    weights = {key: torch.tensor(float("running_var" in key)).expand(value.shape) for key, value in shapes.items()}
    weights["roi_heads.box_predictor.cls_score.bias"] = torch.tensor([0.0, 9.0])
    weights["roi_heads.keypoint_predictor.kps_score_lowres.bias"] = torch.tensor([0.0] + [9.0] * 16)
    Path("hub/checkpoints").mkdir(parents=True)
    torch.save(weights, Path("hub/checkpoints", WEIGHTS_NAME))
    (frame,) = estimation.read_pose_guide(Image.new("RGB", (100, 200))).frames
    (joints,) = frame.people
    assert frame.image_size == (100, 200)
    assert np.isnan(joints).any(1).tolist() == [True] + [False] * 17
    assert capsys.readouterr().out == ""


def test_failed_download_names_the_file_and_its_directory(capsys, tmp_path):
    with pytest.raises(GuideganError, match=rf"{WEIGHTS_NAME}.*no route.*{tmp_path.name}"):
        estimation.read_pose_guide(Image.new("RGB", (32, 32)))
    assert capsys.readouterr().out == ""


@pytest.mark.usefixtures("stub_estimator")
def test_joints_of_a_large_photo_are_in_its_own_pixels():
    draw_square((960, 1920), 900, 300, 3).save("photo.png")
    ((joints,),) = (frame.people for frame in estimation.read_pose_guide("photo.png").frames)
    assert np.isnan(joints[0]).all()
    assert joints[1:] == pytest.approx(np.tile([901, 301], (17, 1)), abs=0.1)


@pytest.mark.usefixtures("stub_estimator")
def test_video_gives_one_pose_for_each_frame_up_to_the_limit(pose_runs, monkeypatch):
    write_test_video("dance.mp4", [np.asarray(draw_square((48, 32), left, 10, 2)) for left in (8, 20, 32)])
    frames = estimation.read_pose_guide("dance.mp4").frames
    assert [frame.people[0][1, 0] for frame in frames] == pytest.approx([8.5, 20.5, 32.5], abs=0.5)
    translator = guidegan_cli.load(pose_runs["fast"], "cpu")
    assert len(translator.translate(Image.new("RGB", (32, 32)), guide="dance.mp4")) == 3
    monkeypatch.setattr(estimation, "MAX_FRAME_COUNT", 2)
    with pytest.raises(GuideganError, match=r"dance\.mp4: has more than the limit of 2 frames"):
        estimation.read_pose_guide("dance.mp4")

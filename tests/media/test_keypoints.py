import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import disk

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.keypoints import read_keypoints
from guidegan_cli.media.skeleton import flip_joints
from guidegan_cli.tasks.pose.heatmaps import render_disc_heatmaps, render_soft_heatmaps
from tests.helpers.data import STANDING, make_openpose_json

# Each format's joints, as its makers list them.
OPENPOSE = (
    "nose neck rshoulder relbow rwrist lshoulder lelbow lwrist rhip rknee rankle lhip lknee lankle reye leye rear lear"
)
BODY_25 = OPENPOSE.replace("rhip", "midhip rhip") + " lbigtoe lsmalltoe lheel rbigtoe rsmalltoe rheel"
COCO = "nose leye reye lear rear lshoulder rshoulder lelbow relbow lwrist rwrist lhip rhip lknee rknee lankle rankle"
JOINT_POSITIONS = dict(zip(OPENPOSE.split(), STANDING, strict=True))
PATN = f"name:keypoints_y:keypoints_x\na b.jpg: {STANDING[:, 1].tolist()}: {STANDING[:, 0].tolist()}\n"


def select_joints(names):
    return np.array([JOINT_POSITIONS.get(name, (99, 99)) for name in names.split()])


def make_coco_person(**extra):
    return {"keypoints": [int(number) for x, y in select_joints(COCO) for number in (x, y, 2)], **extra}


def read(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read_keypoints(name).frames


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", make_openpose_json(STANDING)),
        ("a.json", make_openpose_json(STANDING).replace("_2d", "")),
        ("a.JSON", "\ufeff" + make_openpose_json(select_joints(BODY_25))),
        ("a.json", f"[{make_openpose_json(select_joints(COCO))}]"),
        ("a.json", json.dumps({"annotations": [make_coco_person(image_id=1), {"keypoints": [0] * 51, "image_id": 1}]})),
        ("a.json", json.dumps([make_coco_person(score=0.9)])),
        ("a.csv", PATN),
        ("a.csv", "\ufeff" + PATN.replace("\n", "\r\n\r\n")),
        ("a.csv", PATN.replace("\n", ",,,\n,,,\n").replace(", ", ",")),
        ("a.csv", "sep=;\n" + "\n".join(f'"{line}"'.replace(", ", '";"') for line in PATN.splitlines())),
        ("a.csv", f'name,keypoints_x,keypoints_y\na,"{STANDING[:, 0].tolist()}","{STANDING[:, 1].tolist()}"'),
    ],
    ids=range(11),
)
def test_every_format_gives_the_same_joints(name, text):
    (frame,) = read(name, text)
    assert np.array_equal(frame.people, [STANDING])


def test_missing_joints_are_missing_in_every_format():
    person = make_coco_person()
    person["keypoints"][3 * COCO.split().index("lshoulder") + 2] = 0
    (frame,) = read("a.json", json.dumps(person))
    assert np.flatnonzero(np.isnan(frame.people[0]).all(1)).tolist() == [1, 5]  # with it goes the neck
    (frame,) = read("a.csv", PATN.replace("[6,", "[-1,").replace("[16,", "[-1,"))
    assert frame.name == "a b.jpg"
    assert np.flatnonzero(np.isnan(frame.people[0]).all(1)).tolist() == [0]


def test_people_sort_by_x_and_files_sort_naturally():
    (frame,) = read("a.json", make_openpose_json(STANDING + 40, STANDING))
    assert np.array_equal(frame.people[0], STANDING)
    Path("walk").mkdir()
    for number in (10, 9, 100):
        Path(f"walk/frame{number}.json").write_text(make_openpose_json(STANDING + number))
    assert [frame.name for frame in read_keypoints("walk").frames] == ["frame9", "frame10", "frame100"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "{", "cannot be read as keypoints"),
        ("a.json", '{"people": [{}]}', "lacks the key 'pose_keypoints_2d'"),
        ("a.json", make_openpose_json(STANDING[:15]), "17, 18, 25, 26, 133 or 136"),
        ("a.json", make_openpose_json(STANDING * 1e30), "coordinate exceeds"),
        ("a.csv", "from,to\na,b", "no header"),
        ("a.csv", PATN + "b.jpg: [1, 2]: [1, 2]", "line 3"),
        ("a.csv", PATN[:-9], "line 2"),
        ("a.png", "", "a video, or keypoints"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(name, text, message):
    with pytest.raises(GuideganError, match=f"^{name}.*{message}"):
        read(name, text)


KEYS = st.sampled_from(["people", "annotations", "images", "id", "keypoints", "pose_keypoints_2d", "canvas_width"])
LEAVES = st.none() | st.integers() | st.floats() | st.text(max_size=3)


PEOPLE = st.lists(st.integers(0, 99), min_size=54, max_size=54).map(
    lambda numbers: {"people": [{"pose_keypoints_2d": numbers}]}
)


@given(
    st.recursive(
        LEAVES | PEOPLE, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
    )
)
def test_any_json_is_read_or_rejected_with_an_error(tmp_path_factory, document):
    path = tmp_path_factory.getbasetemp() / "any.json"
    try:
        assert all(person.shape == (18, 2) for frame in read(path, json.dumps(document)) for person in frame.people)
    except GuideganError as error:
        assert str(error).startswith(str(path))


def test_mirroring_swaps_left_and_right():
    assert np.array_equal(flip_joints(STANDING, 32), STANDING)  # this figure is symmetric
    waving = STANDING.copy()
    waving[OPENPOSE.split().index("rwrist")] = 5, 3
    assert flip_joints(waving, 32)[OPENPOSE.split().index("lwrist")].tolist() == [27, 3]


def test_the_papers_maps_are_discs_of_radius_4_and_a_missing_joint_draws_nothing():
    joints = STANDING + 0.5
    joints[3] = np.nan
    maps, expected = render_disc_heatmaps(torch.tensor(joints[None]), (32, 32))[0].numpy(), np.zeros((32, 32))
    expected[disk(STANDING[4, ::-1], 4.001)] = 1
    assert np.array_equal(maps[4], expected)
    assert not maps[3].any()
    soft = render_soft_heatmaps(torch.tensor(joints[None]), (32, 32))[0]
    assert soft.isfinite().all() and not soft[3].any()
    assert divmod(soft[4].argmax().item(), 8) == tuple(STANDING[4, ::-1] // 4)


@pytest.mark.parametrize("joint_count", [17, 26, 133, 136])
@pytest.mark.parametrize("form", ["pairs", "flat pairs", "AlphaPose", "MMPose", "MMPose image", "MMPose video"])
def test_skeletons_that_start_with_cocos_joints(joint_count, form):
    rows = select_joints(COCO + " other" * (joint_count - 17))
    instance = {"keypoints": rows.tolist(), "keypoint_scores": [0.9] * joint_count, "bbox": [[0, 0, 9, 9]]}
    document = {
        "pairs": rows.tolist(),
        "flat pairs": {"people": [{"pose_keypoints_2d": rows.ravel().tolist()}]},
        "AlphaPose": [{"image_id": "a.jpg", "keypoints": np.c_[rows, np.ones(joint_count)].ravel().tolist()}],
        "MMPose": [instance],
        "MMPose image": {"meta_info": {}, "instance_info": [instance]},
        "MMPose video": {"meta_info": {}, "instance_info": [{"frame_id": 1, "instances": [instance]}]},
    }[form]
    (frame,) = read_keypoints(json.dumps(document).encode()).frames
    expected = STANDING.astype(float)
    expected[1] = expected[[2, 5]].mean(0)
    assert np.array_equal(frame.people, [expected])


def test_mmpose_joint_with_a_low_score_is_missing():
    document = [{"keypoints": select_joints(COCO).tolist(), "keypoint_scores": [0.1] + [0.8] * 16}]
    (joints,) = read_keypoints(json.dumps(document).encode()).frames[0].people
    assert np.isnan(joints).any(1).tolist() == [True] + [False] * 17

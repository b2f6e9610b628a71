"""Captures are paired as their recorders export them."""

from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from guidegan_cli.media.depth.io import read_depth
from tests.helpers.cli import run_cli_json

KITTI_STEM = "2011_09_26_drive_0002_sync_{}_000000000{}_image_02"
LAYOUTS = {
    "7-Scenes": [(f"frame-00000{i}.depth.png", f"frame-00000{i}.color.png") for i in range(3)],
    "NYU": [(f"kitchen/sync_depth_0000{i}.png", f"kitchen/rgb_0000{i}.png") for i in range(3)],
    "ScanNet": [(f"depth/{i}.png", f"color/{i}.png") for i in (2, 9, 10)],
    "KITTI": [
        (f"velodyne_raw/{KITTI_STEM.format('velodyne_raw', i)}.png", f"image/{KITTI_STEM.format('image', i)}.png")
        for i in range(3)
    ],
    "TUM": [
        ("depth/1305031102.160407.png", "rgb/1305031102.175304.png"),
        ("depth/1305031102.194330.png", "rgb/1305031102.211214.png"),
        ("depth/1305031102.226738.png", "rgb/1305031102.240000.png"),
    ],
}


def save_image(array, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def write_frames(pairs):
    """Each photo has its own size, by which its output reveals the pairing."""
    for index, (depth_name, photo_name) in enumerate(pairs):
        save_image(np.full((6, 8), 1000, np.uint16), f"capture/{depth_name}")
        save_image(np.zeros((6 * (index + 2), 8 * (index + 2), 3), np.uint8), f"capture/{photo_name}")


def read_outputs(record):
    return [read_depth(result["outputs"][0]) for result in record["results"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_pairs_in_frame_order(layout):
    write_frames(LAYOUTS[layout])
    depth_directory, photo_directory = (Path("capture", name).parent for name in LAYOUTS[layout][0])
    for inputs, guides in {("capture", "capture"), (depth_directory, photo_directory)}:
        record = run_cli_json("translate", inputs, "--guide", guides)
        assert [len(depth) for depth in read_outputs(record)] == [12, 18, 24]


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["frame-0.depth.png", "frame-0.color.png", "frame-0.color.jpg"], "Keep one"),
        (["depth_1.png", "rgb_1.png", "color_001.png"], "Keep one"),
        (["depth/1305031102.20.png", "rgb/1305031102.19.png", "rgb/1305031102.21.png"], "Keep one"),
        (["depth/1305031102.20.png", "rgb/1305031102.30.png"], "has no guide"),
        (["depth_1.png", "rgb_2.png"], "has no guide"),
    ],
)
def test_ambiguous_or_missing_photo_is_an_error(names, reason):
    write_frames([(names[0], name) for name in names[1:]])
    (failure,) = run_cli_json("translate", "capture", "--guide", "capture", status=1)["failed"]
    assert reason in failure["error"]


def test_scannet_sizes_are_accepted():
    save_image(np.full((480, 640), 1000, np.uint16), "depth.png")
    save_image(np.zeros((968, 1296, 3), np.uint8), "photo.jpg")
    assert read_outputs(run_cli_json("translate", "depth.png", "--guide", "photo.jpg"))[0].shape == (968, 1296)


def test_stray_scanner_pairs_by_frame_index_and_continues_past_an_empty_frame():
    for index in (0, 1, 3, 9):
        depth, confidence = np.full((12, 16), 1000 * (index != 1), np.uint16), np.full((12, 16), 2, np.uint8)
        depth[0, 0], confidence[0, 0] = 5, 0
        save_image(depth, f"scan/depth/{index:06}.png")
        save_image(confidence, f"scan/confidence/{index:06}.png")
    with av.open("scan/rgb.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=48)
        for index in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 50 * index, np.uint8))))
        container.mux(stream.encode())
    Path("scan/camera_matrix.csv").write_text("50.0, 0.0, 32.0\n0.0, 50.0, 24.0\n0.0, 0.0, 1.0")
    options = "--confidence", "scan", "--ply", "scan/camera_matrix.csv", "--temporal"
    record = run_cli_json("translate", "scan", "--guide", "scan", *options, status=1)
    assert all((depth == 1000).all() for depth in read_outputs(record))
    blues = [Path(result["ply"]).read_bytes()[-1] for result in record["results"]]
    assert blues == pytest.approx([0, 150], abs=4)
    empty, late = (failure["error"] for failure in record["failed"])
    assert "000001.png: Every value is a hole" in empty and "before frame 9" in late


def test_npz_holds_one_array_or_one_named_depth():
    depth = np.full((6, 8), 2.5, np.float32)
    save_image(np.zeros((12, 16, 3), np.uint8), "photo.png")
    np.savez_compressed("one.npz", depth)
    np.savez("named.npz", pose=np.eye(4), depth=depth)
    np.savez("two.npz", first=depth, second=depth)
    record = run_cli_json("translate", "one.npz", "named.npz", "two.npz", "--guide", "photo.png", status=1)
    assert [np.load(result["outputs"][0])["depth"].mean() for result in record["results"]] == [2.5, 2.5]
    assert "two.npz: holds 2 arrays" in record["failed"][0]["error"]

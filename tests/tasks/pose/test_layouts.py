from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from guidegan_cli.tasks.pose.layouts import find_pose_pairs


@pytest.mark.parametrize(
    ("prefix", "size", "x", "expected"),
    [
        ("fasion-resize-", (176, 256), 88, (88, 64)),
        ("fasion-resize-", (256, 256), 60, (100, 64)),
        ("fasion-resize-", (704, 1024), 88, (352, 256)),
        ("", (256, 256), 88, (128, 64)),
        ("", (256, 256), 128, (128, 64)),
        ("fasion-resize-", (256, 256), 200, (200, 64)),
    ],
)
def test_deepfashion_joints_are_in_the_images_pixels(prefix, size, x, expected):
    Path("train").mkdir()
    Image.new("RGB", size).save("train/a.jpg")
    Path(f"{prefix}annotation-train.csv").write_text(f"name:keypoints_y:keypoints_x\na.jpg: {[64] * 18}: {[x] * 18}")
    Path(f"{prefix}pairs-train.csv").write_text("from,to\na.jpg,a.jpg")
    (pair,) = find_pose_pairs(Path(), "train")
    assert np.allclose(pair.target_joints, expected)

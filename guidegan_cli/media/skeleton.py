"""OpenPose's 18-joint skeleton, to which every keypoint format is converted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

type Joints = np.ndarray  # (18, 2): x and y in pixels, or NaN for a missing joint

JOINT_COUNT = 18
NECK, SHOULDERS = 1, [2, 5]
LIMBS = [(1, 2), (2, 3), (3, 4), (1, 5), (5, 6), (6, 7), (1, 8), (8, 9), (9, 10), (1, 11), (11, 12), (12, 13)]
LIMBS += [(1, 0), (0, 14), (14, 16), (0, 15), (15, 17)]
FLIPPED_JOINT_ORDER = [0, 1, 5, 6, 7, 2, 3, 4, 11, 12, 13, 8, 9, 10, 15, 14, 17, 16]
COCO_ORDER = [0, 0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]  # It has no neck.
# For each joint count, the source index of each of the 18 joints.
JOINT_ORDERS = {
    17: COCO_ORDER,
    18: list(range(JOINT_COUNT)),
    25: [*range(8), *range(9, 19)],  # BODY_25
    26: COCO_ORDER,  # Halpe, whose own neck is higher than OpenPose's
    133: COCO_ORDER,  # COCO-WholeBody
    136: COCO_ORDER,  # Halpe, with the face and the hands
}
MAX_COORDINATE = 1e6


@dataclass(frozen=True)
class PoseFrame:
    """The people detected in one image, from left to right. `image_size` is (width, height), if the file gives it."""

    name: str
    people: list[Joints]
    image_size: tuple[float, float] | None = None

    @classmethod
    def from_detections(cls, name: str, people: list[Joints], size: tuple[Any, Any] = (None, None)) -> "PoseFrame":
        visible = [joints for joints in people if not np.isnan(joints).all()]
        visible.sort(key=lambda joints: np.nanmean(joints[:, 0]))
        return cls(name, visible, (float(size[0]), float(size[1])) if all(size) else None)


def convert_joints(rows: np.ndarray) -> Joints:
    """Convert (J, 3) rows, where zero confidence marks a missing joint, or (J, 2), where a negative coordinate does."""
    if rows.ndim != 2 or len(rows) not in JOINT_ORDERS or rows.shape[1] not in (2, 3):
        raise ValueError(f"a person needs 17, 18, 25, 26, 133 or 136 joints of 2 or 3 numbers, not {rows.shape}")
    if (np.abs(rows) > MAX_COORDINATE).any():
        raise ValueError(f"a joint's coordinate exceeds {MAX_COORDINATE:.0f}")
    is_present = (rows[:, 2] > 0 if rows.shape[1] == 3 else rows.min(1) >= 0) & ~np.isnan(rows).any(1)
    joints = np.where(is_present[:, None], rows[:, :2], np.nan)[JOINT_ORDERS[len(rows)]]
    if JOINT_ORDERS[len(rows)] is COCO_ORDER:
        joints[NECK] = joints[SHOULDERS].mean(0)
    return joints


def flip_joints(joints: Joints, width: float) -> Joints:
    """Flip a pose horizontally, which also swaps its left and right joints."""
    return joints[FLIPPED_JOINT_ORDER] * (-1, 1) + (width, 0)

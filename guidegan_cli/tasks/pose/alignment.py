"""Selecting poses from keypoint files, and placing them in the network's canvas."""

import logging
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from guidegan_cli.errors import GuideganError, suggest_choice
from guidegan_cli.inference.options import MAX_FRAME_COUNT
from guidegan_cli.media.keypoints import Keypoints
from guidegan_cli.media.letterbox import Letterbox
from guidegan_cli.media.skeleton import Joints, PoseFrame
from guidegan_cli.tasks.pose.options import PoseOptions

logger = logging.getLogger(__name__)
MAX_NORMALIZED_COORDINATE = 1.5  # If no coordinate is larger, they are fractions of the image's size.
POSE_BOX_MARGIN = 0.08  # of the canvas's longer side, beyond the range seen in training
MAX_SUGGESTED_NAMES = 5


def select_pose_frames(guides: Sequence[Keypoints], options: PoseOptions) -> tuple[list[PoseFrame], str | None]:
    """Return the requested frames, each with its one person, and a warning if any frame lacks that person."""
    source_name = ", ".join(guide.source_name for guide in guides)
    frames = [frame for guide in guides for frame in guide.frames]
    if options.pose:
        frames_by_name = {name: frame for frame in frames for name in (PurePath(frame.name).stem, frame.name)}
        for name in options.pose:
            if name not in frames_by_name:
                suggestion = suggest_choice(name, [frame.name for frame in frames], MAX_SUGGESTED_NAMES)
                raise GuideganError(f"{source_name}: has no pose '{name}'. {suggestion}")
        frames = [frames_by_name[name] for name in options.pose]
    for frame in frames:
        if options.person is None and (count := len(frame.people)) > 1:
            location = f" in {frame.name}" if len(frames) > 1 else ""
            raise GuideganError(
                f"{source_name}: has {count} people{location}. Choose with `person` 1 to {count}, from the left."
            )
    index = (options.person or 1) - 1
    selected = [PoseFrame(x.name, [x.people[index]], x.image_size) for x in frames if index < len(x.people)]
    subject = f"person {options.person}" if index else "person with any joint"
    if not selected:
        raise GuideganError(f"{source_name}: has no {subject}.")
    if (count := len(selected)) > MAX_FRAME_COUNT:
        raise GuideganError(
            f"{source_name}: has {count} poses, past the limit of {MAX_FRAME_COUNT}. Choose with `pose`."
        )
    warning = f"{source_name}: skipping {len(frames) - count} of {len(frames)} poses, which have no {subject}."
    return selected, warning if count < len(frames) else None


def letterbox_joints(joints: Joints, letterbox: Letterbox) -> Joints:
    x, y = (joints + 0.5).T  # Files give pixel indices, and a pixel's center is half a pixel further.
    return np.column_stack(letterbox.map_point(x, y))


def compute_pose_boxes(poses: np.ndarray) -> np.ndarray:
    """Return (N, 3): the center's x and y, and the longer side, of the bounding box of each of (N, 18, 2) poses."""
    minimum, maximum = np.nanmin(poses, 1), np.nanmax(poses, 1)
    return np.column_stack([(minimum + maximum) / 2, (maximum - minimum).max(1)])


def align_poses(
    frames: Sequence[PoseFrame], letterbox: Letterbox, options: PoseOptions, pose_box_range: np.ndarray
) -> np.ndarray:
    """Return (N, 18, 2) in the canvas. Poses outside the model's `pose_box_range` are moved to its median."""
    sizes = [options.frame or frame.image_size or letterbox.image_size for frame in frames]
    poses = np.stack(
        [_letterbox_frame(frame, size, letterbox.canvas_size) for frame, size in zip(frames, sizes, strict=True)]
    )
    (minimum, median, maximum), margin = pose_box_range, POSE_BOX_MARGIN * max(letterbox.canvas_size)
    box = np.median(compute_pose_boxes(poses), 0)
    if options.frame or ((minimum - margin <= box) & (box <= maximum + margin)).all():
        return poses
    logger.info("The pose lies outside the model's training range, so it is moved and scaled to the usual position.")
    # One transform for the whole sequence preserves its motion.
    return (poses - box[:2]) * (median[2] / box[2] if box[2] else 1) + median[:2]


def _letterbox_frame(frame: PoseFrame, size: tuple[float, float], canvas_size: tuple[int, int]) -> Joints:
    (joints,) = frame.people
    if np.nanmax(joints) <= MAX_NORMALIZED_COORDINATE:
        joints = joints * size - 0.5
    return letterbox_joints(joints, Letterbox((max(1, round(size[0])), max(1, round(size[1]))), canvas_size))

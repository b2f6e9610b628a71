"""Estimating poses from a photo or a video, with torchvision's Keypoint R-CNN (He et al., 2017)."""

import logging
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.inference.options import MAX_FRAME_COUNT
from guidegan_cli.media.image_grid import make_thumbnail
from guidegan_cli.media.images import IMAGE_SUFFIXES, composite_on_white, read_image
from guidegan_cli.media.keypoints import KEYPOINT_HANDLER, Keypoints, read_keypoints
from guidegan_cli.media.skeleton import PoseFrame, convert_joints
from guidegan_cli.media.sources import get_source_name
from guidegan_cli.media.video import is_video
from guidegan_cli.ops.conversion import image_to_uint8

logger = logging.getLogger(__name__)
WORKING_SIDE = 640  # of the longer side, in pixels
PROPOSAL_COUNT = 100  # The default of 1000 is for crowds.
MIN_PERSON_SCORE = 0.9
MIN_JOINT_LOGIT = 2  # Every joint is placed, visible or not.


def read_pose_guide(source: Any) -> Keypoints:
    """Estimate the poses in a Pillow image, an image file or a video file. Any other source is read as keypoints."""
    path = Path(source) if isinstance(source, str | PathLike) else None
    if path and is_video(path):
        return Keypoints(str(path), _estimate_video_poses(path))
    if isinstance(source, Image.Image) or (path and path.suffix.lower() in IMAGE_SUFFIXES):
        return Keypoints(str(path or "the guide"), [estimate_poses(read_image(source), get_source_name(source, "0"))])
    return read_keypoints(source)


@torch.no_grad()
def estimate_poses(image: Image.Image, name: str) -> PoseFrame:
    """Return the people in `image`, in its own pixel coordinates."""
    thumbnail = make_thumbnail(composite_on_white(image), WORKING_SIDE)
    (detections,) = load_estimator()([image_to_uint8(thumbnail)[0] / 255])
    # The estimator gives continuous coordinates, and keypoint files give pixel indices.
    points = detections["keypoints"][..., :2].numpy() * np.divide(image.size, thumbnail.size) - 0.5
    people = np.dstack([points, detections["keypoints_scores"].numpy() > MIN_JOINT_LOGIT])
    return PoseFrame.from_detections(name, [*map(convert_joints, people)], image.size)


@cache
def load_estimator() -> nn.Module:
    """Return the network, on the CPU. Its weights are downloaded from their publisher on first use."""
    from torchvision.models import detection  # Deferred: it takes seconds to import.

    weights = detection.KeypointRCNN_ResNet50_FPN_Weights.COCO_V1
    try:
        with torch.random.fork_rng(devices=[]), redirect_stdout(sys.stderr):  # torch.hub announces downloads on stdout.
            network = detection.keypointrcnn_resnet50_fpn(
                weights=weights,
                min_size=WORKING_SIDE,
                max_size=WORKING_SIDE,
                rpn_post_nms_top_n_test=PROPOSAL_COUNT,
                box_score_thresh=MIN_PERSON_SCORE,
            )
    except Exception as error:  # The HTTP client, the checksum and the unpickler share no exception type.
        raise GuideganError(
            f"{weights.url}: the pose estimator's weights cannot be loaded: {summarize_error(error)}. "
            f"Copy that file into {Path(torch.hub.get_dir(), 'checkpoints')}, or give the pose as keypoints."
        ) from error
    return network.eval()


def _estimate_video_poses(path: Path) -> list[PoseFrame]:
    from guidegan_cli.media.video.decoding import frame_to_image, get_orientation, open_video  # Deferred: PyAV is slow.

    with open_video(path) as reader:  # Decoding is far faster than estimating, so the limit is checked first.
        frame_count = sum(1 for _ in islice(reader.iter_frames(), MAX_FRAME_COUNT + 1))
    if frame_count > MAX_FRAME_COUNT:
        raise GuideganError(f"{path}: has more than the limit of {MAX_FRAME_COUNT} frames. Trim it.")
    logger.info("Estimating the poses in %d frames of %s.", frame_count, path)
    with open_video(path) as reader:
        images = (frame_to_image(frame, get_orientation(frame)) for frame in reader.iter_frames())
        return [estimate_poses(image, f"{path.stem}:{index}") for index, image in enumerate(images)]


POSE_GUIDE_HANDLER = replace(KEYPOINT_HANDLER, read=read_pose_guide)

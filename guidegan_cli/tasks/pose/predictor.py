"""Rendering a person in the poses of its guides."""

import logging
from collections.abc import Iterator, Sequence

import torch
from PIL import Image

from guidegan_cli.inference.predictor import AnimationPredictor
from guidegan_cli.media.handlers import IMAGE_HANDLER
from guidegan_cli.media.keypoints import Keypoints
from guidegan_cli.media.letterbox import Letterbox
from guidegan_cli.ops.conversion import image_to_uint8, uint8_to_image
from guidegan_cli.ops.letterbox import apply_letterbox, remove_letterbox
from guidegan_cli.tasks.pose.alignment import align_poses, select_pose_frames
from guidegan_cli.tasks.pose.estimation import POSE_GUIDE_HANDLER
from guidegan_cli.tasks.pose.model import PoseModel
from guidegan_cli.tasks.pose.options import PoseOptions

logger = logging.getLogger(__name__)


class PosePredictor(AnimationPredictor[PoseModel, PoseOptions]):
    input_handler, guide_handler = IMAGE_HANDLER, POSE_GUIDE_HANDLER

    def count_frames(self, guides: Sequence[Keypoints]) -> int:
        return len(select_pose_frames(guides, self.options)[0])

    def predict(self, image: Image.Image, /, *guides: Keypoints) -> Iterator[Image.Image]:
        frames, warning = select_pose_frames(guides, self.options)
        if warning:
            logger.warning("%s", warning)
        letterbox = Letterbox(image.size, self.model.spec.canvas_size)
        poses = align_poses(frames, letterbox, self.options, self.model.pose_box_range.cpu().numpy())
        person = apply_letterbox(image_to_uint8(image), letterbox)
        for output in self.model.generate(person, torch.tensor(poses, dtype=torch.float32)):
            yield uint8_to_image(remove_letterbox(output, letterbox))

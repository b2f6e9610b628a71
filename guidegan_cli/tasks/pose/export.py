"""A pose model's graph. Its joints are in the image's own pixels, and are never moved into the training range."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.exporting.spec import ExportSpec, NamedArrays, load_sample_photo
from guidegan_cli.media.keypoints import read_keypoints
from guidegan_cli.media.skeleton import JOINT_COUNT
from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.ops.letterbox import apply_letterbox, get_letterbox, remove_letterbox
from guidegan_cli.ops.shapes import Size
from guidegan_cli.tasks.pose.model import PoseModel
from guidegan_cli.tasks.pose.options import PoseOptions
from guidegan_cli.tasks.pose.predictor import PosePredictor


def get_export_specs(model: PoseModel) -> list[ExportSpec]:
    def generate(image: Tensor, joints: Tensor) -> Tensor:
        letterbox = get_letterbox(hwc_to_nchw(image), model.spec.canvas_size)
        centers = joints.where((joints >= 0).all(1, keepdim=True), np.nan) + 0.5
        pose = torch.stack(letterbox.map_point(*centers.unbind(1)), 1)
        output = next(model.generate(apply_letterbox(hwc_to_nchw(image), letterbox), pose[None]))
        return nchw_to_hwc(remove_letterbox(output, letterbox))

    def translate(image: np.ndarray, joints: np.ndarray) -> Image.Image:
        person = Image.fromarray(image)
        return next(PosePredictor(model, PoseOptions(frame=person.size)).predict(person, read_keypoints(joints)))

    axes = {"image": ("height", "width")}
    return [ExportSpec(function=generate, dynamic_axes=axes, make_inputs=_make_inputs, compute_expected=translate)]


def _make_inputs(size: Size) -> NamedArrays:
    joints = np.random.default_rng(0).uniform(0.2, 0.8, (JOINT_COUNT, 2)) * size[::-1]
    joints[3], joints[9] = np.nan, -1  # both ways of marking a missing joint
    return {"image": load_sample_photo(size), "joints": joints.astype(np.float32)}

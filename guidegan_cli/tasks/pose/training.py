"""Training a pose model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.media.skeleton import JOINT_COUNT
from guidegan_cli.ops.conversion import hwc_to_nchw, normalize_uint8, uint8_to_image
from guidegan_cli.tasks.paired.training import SAMPLE_ROW_COUNT, VALIDATION_COUNT, PairedTrainingModule
from guidegan_cli.tasks.pose.alignment import compute_pose_boxes
from guidegan_cli.tasks.pose.config import PoseConfig, PoseModelSpec
from guidegan_cli.tasks.pose.dataset import PoseDataset, PoseExample
from guidegan_cli.tasks.pose.heatmaps import draw_skeleton
from guidegan_cli.tasks.pose.model import PoseModel
from guidegan_cli.tasks.pose.networks import FastPoseNetwork
from guidegan_cli.tasks.pose.warping import flow_loss

POSE_BOX_SAMPLE_COUNT = 300
SAMPLE_CAPTIONS = ("input", "pose", "result", "ground truth")


class PoseTrainingModule(PairedTrainingModule[PoseConfig, PoseDataset, PoseModel]):
    @classmethod
    def build_model(cls, config: PoseConfig) -> PoseModel:
        return PoseModel(PoseModelSpec(arch=config.arch, network=config.network))

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        source, joints, target, joint_flow = batch
        heatmaps = self.model.render_heatmaps(joints, self.model.spec.canvas_size)
        return [normalize_uint8(source), heatmaps, normalize_uint8(target), joint_flow]

    def run_network(self, image: Tensor, guide: Tensor, *extras: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        if not isinstance(network := self.model.network, FastPoseNetwork) or not network.warp:
            return super().run_network(image, guide)
        output, flow = network.generate_with_flow(image, guide)
        assert flow is not None
        return output, {"flow": flow_loss(flow, guide[:, :JOINT_COUNT], extras[0])}

    def iter_validation_pairs(self, model: PoseModel) -> Iterator[tuple[Tensor, Tensor]]:
        for example in self.dataset.iter_validation_examples(VALIDATION_COUNT):
            yield _generate(model, example), hwc_to_nchw(example.target)

    def finalize_model(self, model: PoseModel) -> None:
        model.pose_box_range.copy_(torch.from_numpy(self._pose_box_range))

    def render_samples(self, model: PoseModel) -> Image.Image:
        rows: list[list[GridCell]] = []
        for example in self.dataset.iter_validation_examples(SAMPLE_ROW_COUNT):
            output = uint8_to_image(_generate(model, example))
            skeleton = draw_skeleton(example.joints, output.size)
            images = Image.fromarray(example.source), skeleton, output, Image.fromarray(example.target)
            rows.append(list(map(GridCell, images, [""] * len(images) if rows else SAMPLE_CAPTIONS)))
        return make_image_grid(rows)

    def _create_model(self) -> PoseModel:
        return PoseModel(self.dataset.model_spec)

    @cached_property
    def _pose_box_range(self) -> np.ndarray:
        indices = range(0, len(self.dataset), 1 + len(self.dataset) // POSE_BOX_SAMPLE_COUNT)
        poses = np.stack([self.dataset.read_example(self.dataset.pairs, index).joints for index in indices])
        return np.percentile(compute_pose_boxes(poses), [0, 50, 100], 0)


def _generate(model: PoseModel, example: PoseExample) -> Tensor:
    return next(model.generate(hwc_to_nchw(example.source), torch.tensor(example.joints[None], dtype=torch.float32)))

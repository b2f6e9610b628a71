"""A pose model."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from guidegan_cli.media.skeleton import JOINT_COUNT
from guidegan_cli.nn.guided_generator import GuidedGenerator
from guidegan_cli.nn.guided_layouts import ResNetLayout
from guidegan_cli.nn.model import Model
from guidegan_cli.ops.conversion import denormalize_to_uint8, normalize_uint8
from guidegan_cli.tasks.paired.model import PairedModel
from guidegan_cli.tasks.pose.config import PoseModelSpec
from guidegan_cli.tasks.pose.heatmaps import SOFT_HEATMAP_CHANNELS, render_disc_heatmaps, render_soft_heatmaps
from guidegan_cli.tasks.pose.networks import FastPoseNetwork

PIXELS_PER_BATCH = 8 * 128**2


class PoseModel(PairedModel[PoseModelSpec]):
    task = "pose"
    spec_class = PoseModelSpec
    pose_box_range: Tensor  # (3, 3): the minimum, median and maximum of `compute_pose_boxes` over the training poses

    def __init__(self, spec: PoseModelSpec) -> None:
        super().__init__(spec)
        if spec.arch == "fast":
            self.render_heatmaps, self.channels = render_soft_heatmaps, (3, SOFT_HEATMAP_CHANNELS)
            self.network = FastPoseNetwork(SOFT_HEATMAP_CHANNELS, spec.network.width, spec.network.has_flow)
        else:
            self.render_heatmaps, self.channels = render_disc_heatmaps, (3, JOINT_COUNT)
            self.network = GuidedGenerator(ResNetLayout(spec.network.width), *self.channels, 3, spec.network)
        self.register_buffer("pose_box_range", torch.zeros(3, 3))

    def copy_weights(self, source: Model[Any]) -> None:
        """If `source` has no flow, this model's keeps its initial weights."""
        flow_weights = {key: value for key, value in self.state_dict().items() if key.startswith("network.warp.")}
        self.load_state_dict(flow_weights | source.state_dict())

    @torch.no_grad()
    def generate(self, person: Tensor, poses: Tensor) -> Iterator[Tensor]:
        """Yield (1, 3, H, W) uint8 for each of (N, 18, 2) poses, given the letterboxed person in that form."""
        image, side = normalize_uint8(person.to(self.device)), self.spec.network.size
        for batch in poses.to(self.device).split(max(1, PIXELS_PER_BATCH // side**2)):
            heatmaps = self.render_heatmaps(batch, self.spec.canvas_size).contiguous(memory_format=torch.channels_last)
            outputs = self.network(image.expand(len(heatmaps), -1, -1, -1), heatmaps)
            yield from denormalize_to_uint8(outputs).cpu().split(1)

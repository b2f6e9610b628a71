"""Moving the input's own features and pixels to the new pose, along a learned flow."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.feature_transform import SpatialFiLM
from guidegan_cli.nn.guided_unet import make_gated_blocks
from guidegan_cli.nn.layers import clamp_with_gradient, make_conv2d

INITIAL_MASK = 0.15
MAX_MASK = 0.85  # Under a full mask, the generated pixels would get no gradient.


def warp_images(images: Tensor, flow: Tensor) -> Tensor:
    """Sample (N, C, H, W) at each pixel plus its `flow`, (N, 2, h, w): x and y, where the whole image spans 2."""
    height, width = images.shape[2:]
    centers = [(2 * torch.arange(length, device=flow.device) + 1) / length - 1 for length in (width, height)]
    grid = torch.stack(torch.meshgrid(centers, indexing="xy")) + F.interpolate(flow, (height, width), mode="bilinear")
    return F.grid_sample(images.float(), grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=False)


class InputWarp(nn.Module):
    """Estimates the flow at 1/8 resolution, refines it at 1/4, and decides for each pixel whether to use it."""

    def __init__(self, person_channels: list[int], pose_channels: list[int], head_channels: int) -> None:
        super().__init__()
        (fine, coarse, _), (fine_person, coarse_person, _) = pose_channels, person_channels
        self.coarse_flow = nn.Sequential(
            make_conv2d(coarse + coarse_person, coarse_person, 1, gain=0.5),
            make_gated_blocks(coarse_person, 2),
            make_conv2d(coarse_person, 2, gain=0.02),
        )
        self.projection = make_conv2d(2 * fine_person + 3, fine, 1, gain=0.7)
        self.transform = SpatialFiLM(fine, fine)
        self.fine_flow = make_conv2d(fine, 2, gain=0.02)
        self.mask = make_conv2d(head_channels, 1, 1, gain=0.1)

    def transfer_features(
        self, coarse: Tensor, fine: Tensor, image: Tensor, person_levels: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the pose branch's `fine` features, transformed by the person's warped ones, and the coarse flow."""
        flow = 0.25 * self.coarse_flow(torch.cat([coarse, person_levels[1]], 1)).float()
        warped = warp_images(torch.cat([person_levels[0], 2 * F.avg_pool2d(image, 4)], 1), flow)
        # The features that are not warped show what lies behind the person.
        condition = torch.cat([warped, person_levels[0]], 1).contiguous(memory_format=torch.channels_last)
        return self.transform(fine, self.projection(condition)), flow

    def blend_pixels(
        self, output: Tensor, image: Tensor, flow: Tensor, fine: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return `output` blended with the warped `image`, and the refined flow."""
        flow = F.interpolate(flow, fine.shape[2:], mode="bilinear") + 0.05 * self.fine_flow(fine).float()
        # L1 prefers blur and closes the mask. Unlike a sigmoid, a clamp lets the discriminator open it again.
        mask = clamp_with_gradient(self.mask(hidden).float() + 2 * INITIAL_MASK - 1)
        mask = MAX_MASK * F.interpolate((mask + 1) / 2, scale_factor=2, mode="bilinear")
        return output.lerp(warp_images(image, flow), mask), flow


def flow_loss(flow: Tensor, heatmaps: Tensor, joint_flow: Tensor) -> Tensor:
    """L1 between the flow around each target joint and that joint's own, (N, 18, 2), which is NaN where unknown.

    From pixels alone, the flow would not learn a limb's long moves, and could settle on copying the background.
    """
    weights = heatmaps * joint_flow[..., 0, None, None].isfinite()
    errors = (flow[:, None] - joint_flow.nan_to_num()[..., None, None]).abs().sum(2)
    return (weights * errors).sum() / (weights.sum() + 1)

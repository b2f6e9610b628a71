"""Restoring an output from the generator's working size to the input's size. All images are (1, 3, H, W) uint8."""

import torch
from torch import Tensor

from guidegan_cli.ops.image import box_filter, compute_luma, resize_uint8
from guidegan_cli.ops.shapes import get_spatial_size, is_same_size, is_true_outside_export
from guidegan_cli.ops.tiling import Window, apply_tiled

WINDOW_SIZE = 5
VARIANCE_FLOOR = 30.0  # in gray levels squared; a flatter window says nothing about the slope


class GuidedFilterUpsampler:
    """Resizes outputs that were generated from `low_res`, adding the detail of `full_res` wherever they follow it.

    This is the fast guided filter (He and Sun, 2015) applied to the lost detail only: shapes that an output keeps
    become sharp again, and where it has new shapes, the old ones do not show through.
    """

    def __init__(self, full_res: Tensor, low_res: Tensor) -> None:
        self.size = get_spatial_size(full_res)
        self.lost_detail = None
        if not is_true_outside_export(is_same_size(self.size, get_spatial_size(low_res))):
            self.guide = compute_luma(low_res)
            blurred = resize_uint8(self.guide.round().byte(), self.size)
            self.lost_detail = apply_tiled(
                lambda window: (compute_luma(window.crop(full_res)) - window.crop(blurred)).round_().short(), self.size
            )
            self.guide_mean = box_filter(self.guide, WINDOW_SIZE)
            self.guide_variance = box_filter(self.guide**2, WINDOW_SIZE) - self.guide_mean**2

    def __call__(self, output: Tensor) -> Tensor:
        if (lost_detail := self.lost_detail) is None:
            return output
        luma = compute_luma(output)
        covariance = box_filter(luma * self.guide, WINDOW_SIZE) - box_filter(luma, WINDOW_SIZE) * self.guide_mean
        slope = box_filter((covariance / (self.guide_variance + VARIANCE_FLOOR)).clamp(0, 1), WINDOW_SIZE)
        resized, gain = (
            resize_uint8(output, self.size),
            resize_uint8((slope * 255).round().byte(), self.size, "bilinear"),
        )

        def add_detail(window: Window) -> Tensor:
            detail = (window.crop(lost_detail).float() * window.crop(gain)).div_(255).round_()
            rgb = torch.stack([detail[:, 0]] * 3, 3).permute(0, 3, 1, 2)  # faster than broadcasting, channels-last
            return rgb.add_(window.crop(resized)).clamp_(0, 255).byte()

        return apply_tiled(add_detail, self.size)

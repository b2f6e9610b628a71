"""The two architectures, each with the steps before and after its network.

`low_res_depth` is (N, 1, h, w) with holes as zeros, `guide` is (N, 3, H, W) in [0, 255], and outputs are (N, 1, H, W).
A protocol of None means a sensor. In training, the dataset calls `prepare_inputs`, and `forward` takes its result.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.config.conditioning import GuidedNetworkConfig
from guidegan_cli.devices import check_untiled_size
from guidegan_cli.nn.guided_generator import GuidedGenerator
from guidegan_cli.nn.guided_layouts import ResNetLayout
from guidegan_cli.ops.image import resize_uint8
from guidegan_cli.ops.shapes import (
    crop_to_size,
    get_spatial_size,
    is_same_size,
    is_true_outside_export,
    pad_to_multiple,
    round_up,
)
from guidegan_cli.ops.tiling import Window, apply_tiled, fits_one_tile
from guidegan_cli.tasks.depth.grid import TileLayout
from guidegan_cli.tasks.depth.hole_filling import fill_holes
from guidegan_cli.tasks.depth.input_features import compute_input_features, downsample_guide
from guidegan_cli.tasks.depth.networks import FastDepthNetwork
from guidegan_cli.tasks.depth.resampling import max_filter_3x3, resize_bicubic, resize_bilinear, shift
from guidegan_cli.tasks.depth.self_ensemble import average_over_flips

MAX_TRAINED_SCALE = 16
NARROW_HOLE_RADIUS = 8  # in the guide's pixels, from the nearest valid depth
COARSE_PASS_FACTOR = 4
NARROW_LEVELS, WIDE_LEVELS = 4, 7  # of the pyramid that fills holes
BACK_PROJECTION_STEPS, BACK_PROJECTION_GAIN = 3, 1.25
MIN_ERROR_SCALE = 0.002  # of the mean depth
PAPER_BYTES_PER_PIXEL = 3200  # for each pixel, at full width
HEADROOM = 1.25  # tanh must reach a little beyond the input's range


class Upsampler(nn.Module, ABC):
    def __init__(self, config: GuidedNetworkConfig) -> None:
        super().__init__()

    @staticmethod
    @abstractmethod
    def prepare_inputs(low_res_depth: Tensor, guide: Tensor, protocol: str | None) -> Sequence[Tensor]:
        """Return the arguments of `forward`."""

    @staticmethod
    @abstractmethod
    def get_error_scale(inputs: Sequence[Tensor], ground_truth: Tensor, valid: Tensor) -> Tensor:
        """Return what each example's errors are divided by in the loss, (N, 1, 1, 1)."""

    @abstractmethod
    def upsample(
        self, low_res_depth: Tensor, guide: Tensor, protocol: str | None, quality: str = "fast", has_holes: bool = True
    ) -> Tensor:
        """`has_holes=False` promises that there are none, which keeps their filling out of an exported graph."""


def compute_masked_mean(values: Tensor, valid: Tensor) -> Tensor:
    """Return each example's mean over its valid pixels, (N, 1, 1, 1)."""
    return values.where(valid, 0).sum((1, 2, 3), keepdim=True) / valid.sum((1, 2, 3), keepdim=True)


def _back_project(output: Tensor, low_res_depth: Tensor) -> Tensor:
    """Correct `output` in place, so that like the ground truth it downsamples to the input."""
    for _ in range(BACK_PROJECTION_STEPS):
        output += resize_bicubic(
            BACK_PROJECTION_GAIN
            * (low_res_depth - resize_bicubic(output, get_spatial_size(low_res_depth)))
            * (low_res_depth > 0),
            get_spatial_size(output),
        )
    return output


class PaperUpsampler(Upsampler):
    """The authors normalize by the ground truth's range. This uses the input's, since users have no ground truth."""

    def __init__(self, config: GuidedNetworkConfig) -> None:
        super().__init__(config)
        self.network = GuidedGenerator(ResNetLayout(config.width), 1, 3, 1, config)

    @staticmethod
    def prepare_inputs(low_res_depth: Tensor, guide: Tensor, protocol: str | None) -> Sequence[Tensor]:
        guide = guide / 255
        filled = fill_holes(low_res_depth, resize_bicubic(guide, get_spatial_size(low_res_depth)))[0][:, :1]
        minimum, maximum = filled.amin((2, 3), keepdim=True), filled.amax((2, 3), keepdim=True)
        center, half_range = (maximum + minimum) / 2, HEADROOM * (maximum - minimum) / 2 + 1e-3 * maximum
        return (
            center,
            half_range,
            (resize_bicubic(filled, get_spatial_size(guide)) - center) / half_range,
            2 * guide - 1,
        )

    @staticmethod
    def get_error_scale(inputs: Sequence[Tensor], ground_truth: Tensor, valid: Tensor) -> Tensor:
        return inputs[1]

    def forward(self, center: Tensor, half_range: Tensor, depth: Tensor, guide: Tensor) -> Tensor:
        output = self.network(
            pad_to_multiple(depth, self.network.size_multiple), pad_to_multiple(guide, self.network.size_multiple)
        )
        return center + half_range * crop_to_size(output, get_spatial_size(guide)).float()

    def upsample(
        self, low_res_depth: Tensor, guide: Tensor, protocol: str | None, quality: str = "fast", has_holes: bool = True
    ) -> Tensor:
        check_untiled_size(
            get_spatial_size(guide), PAPER_BYTES_PER_PIXEL * self.network.layout.width, guide.device, "Reduce the guide"
        )
        return self(*self.prepare_inputs(low_res_depth, guide, protocol))


class FastUpsampler(Upsampler):
    def __init__(self, config: GuidedNetworkConfig) -> None:
        super().__init__(config)
        self.network = FastDepthNetwork(config.width)

    @staticmethod
    def prepare_inputs(low_res_depth: Tensor, guide: Tensor, protocol: str | None) -> Sequence[Tensor]:
        is_averaged, layout = (
            protocol == "bicubic",
            TileLayout.from_sizes(get_spatial_size(guide), get_spatial_size(low_res_depth)),
        )
        colors = downsample_guide(guide, layout.low_res_size, is_averaged)
        return compute_input_features(
            low_res_depth, colors, guide, layout, is_averaged, FastDepthNetwork.size_multiple
        )[:-1]

    @staticmethod
    def get_error_scale(inputs: Sequence[Tensor], ground_truth: Tensor, valid: Tensor) -> Tensor:
        # The baseline's error, so that every scale factor weighs the same, as does every scene that is not flat.
        return compute_masked_mean((inputs[0] - ground_truth).square(), valid).sqrt() + MIN_ERROR_SCALE

    def forward(self, base: Tensor, local_range: Tensor, detail: Tensor, context: Tensor) -> Tensor:
        return base.addcmul(local_range, crop_to_size(self.network(detail, context), get_spatial_size(base)))

    def upsample(
        self, low_res_depth: Tensor, guide: Tensor, protocol: str | None, quality: str = "fast", has_holes: bool = True
    ) -> Tensor:
        size, low_res_size = get_spatial_size(guide), get_spatial_size(low_res_depth)
        if protocol == "corner" and (offset := min(int((size[1] / low_res_size[1] - 1) / 2), min(size) - 1)):
            # Shifted by half a block, corner samples are center samples.
            return shift(
                self.upsample(low_res_depth, shift(guide, -offset, -offset), "centre", quality, has_holes),
                offset,
                offset,
            )
        height, width = (
            min(side, MAX_TRAINED_SCALE * sample_count) for side, sample_count in zip(size, low_res_size, strict=True)
        )
        guide = resize_uint8(guide, (height, width))
        tensors = self._fill_wide_holes(low_res_depth, guide) if has_holes else low_res_depth, guide
        run_network = partial(
            self._run_network, is_averaged=protocol == "bicubic", level_count=NARROW_LEVELS if has_holes else None
        )
        if quality == "best":
            output = average_over_flips(run_network, *tensors, are_point_samples=protocol != "bicubic")
        else:
            output = (
                _back_project(run_network(*tensors), low_res_depth) if protocol == "bicubic" else run_network(*tensors)
            )
        return output if is_true_outside_export(is_same_size((height, width), size)) else resize_bilinear(output, size)

    def _run_network(self, low_res_depth: Tensor, guide: Tensor, is_averaged: bool, level_count: int | None) -> Tensor:
        full_layout = TileLayout.from_sizes(get_spatial_size(guide), get_spatial_size(low_res_depth))
        colors = downsample_guide(guide, full_layout.low_res_size, is_averaged)

        def run_network(window: Window) -> Tensor:
            layout, tile_inputs = full_layout, (low_res_depth, colors, guide)
            if not fits_one_tile(full_layout.size):
                # A wide hole may depend on any sample.
                layout = full_layout.select_tile(
                    window, max(full_layout.low_res_size) if level_count == WIDE_LEVELS else 4 * 2 ** (level_count or 0)
                )
                tile_inputs = (
                    layout.low_res_window.crop(low_res_depth),
                    layout.low_res_window.crop(colors),
                    window.crop(guide),
                )
            *inputs, bounds = compute_input_features(
                *tile_inputs, layout, is_averaged, self.network.size_multiple, level_count
            )
            output = self(*inputs)
            if is_averaged:
                return output
            minimum, maximum = layout.make_grid(guide.device).sample_bilinear(bounds).chunk(2, 1)
            return output.maximum(minimum).minimum(maximum)  # Staying between nearby samples prevents ringing.

        return apply_tiled(run_network, full_layout.size, self.network.receptive_radius)

    def _fill_wide_holes(self, low_res_depth: Tensor, guide: Tensor) -> Tensor:
        """Fill the interiors of wide holes from a coarser pass, in which the receptive field spans them."""
        valid = low_res_depth > 0
        if is_true_outside_export(valid.all()):
            return low_res_depth
        is_near_valid, scale = (
            valid.byte(),
            torch.full((), guide.shape[3], device=low_res_depth.device) / low_res_depth.shape[3],
        )
        for step in range(NARROW_HOLE_RADIUS):
            if is_true_outside_export(step * scale >= NARROW_HOLE_RADIUS):
                break
            is_near_valid = max_filter_3x3(is_near_valid).where(step * scale < NARROW_HOLE_RADIUS, is_near_valid)
        if is_true_outside_export(is_near_valid.all()):
            return low_res_depth
        # A block's maximum is a measured value, unlike a mean across an edge, and is zero only if all of it is.
        coarse_depth = F.max_pool2d(pad_to_multiple(low_res_depth, COARSE_PASS_FACTOR), COARSE_PASS_FACTOR)
        height, width = (round_up(side, COARSE_PASS_FACTOR) // COARSE_PASS_FACTOR for side in get_spatial_size(guide))
        coarse = self._run_network(coarse_depth, resize_uint8(guide, (height, width)), False, WIDE_LEVELS)
        return low_res_depth.where(is_near_valid > 0, resize_bilinear(coarse, get_spatial_size(low_res_depth)))


UPSAMPLER_BY_ARCH: dict[str, type[Upsampler]] = {"fast": FastUpsampler, "paper": PaperUpsampler}

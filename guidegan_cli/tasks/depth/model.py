"""A depth model, which takes positive depth in any unit, with anything else as a hole."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.devices import disable_tf32
from guidegan_cli.errors import UsageError
from guidegan_cli.nn.layers import count_parameters
from guidegan_cli.nn.model import Model
from guidegan_cli.ops.conversion import hwc_to_nchw, image_to_uint8
from guidegan_cli.ops.shapes import get_spatial_size, is_same_size, is_true_outside_export
from guidegan_cli.tasks.depth.calibration import apply_calibration
from guidegan_cli.tasks.depth.completion.completer import DepthCompleter
from guidegan_cli.tasks.depth.config import DepthModelSpec
from guidegan_cli.tasks.depth.denoising.network import DepthDenoiser
from guidegan_cli.tasks.depth.resampling import sample_centers
from guidegan_cli.tasks.depth.uncertainty import estimate_upsampling_error
from guidegan_cli.tasks.depth.upsamplers import UPSAMPLER_BY_ARCH

MAX_DYNAMIC_RANGE = 1e30  # keeps a renderer's 1e38 for the sky from overflowing float32
MIN_DEPTH_FRACTION = 0.1  # of the nearest measurement


@dataclass(frozen=True, kw_only=True)
class DepthRequest:
    """How to process a depth map. A protocol of None means a sensor."""

    protocol: str | None = None
    quality: str = "fast"
    denoise: bool = False
    uncertainty: bool = False


DEFAULT_REQUEST = DepthRequest()


class DepthOutput[Map](NamedTuple):
    depth: Map
    uncertainty: Map | None


class DepthModel(Model[DepthModelSpec]):
    task = "depth"
    spec_class = DepthModelSpec

    def __init__(self, spec: DepthModelSpec) -> None:
        super().__init__(spec)
        self.upsampler = UPSAMPLER_BY_ARCH[spec.arch](spec.network)
        self.completer = DepthCompleter(spec.network.width) if spec.network.completion else None
        self.denoiser = DepthDenoiser(spec.network.width) if spec.network.completion else None

    def copy_weights(self, source: Model[Any]) -> None:
        """A network that only one of the two models has is left as it is."""
        if not isinstance(source, DepthModel):
            raise RuntimeError("not a depth model")
        source_networks = dict(source.named_children())
        for name, network in self.named_children():
            if name in source_networks:
                network.load_state_dict(source_networks[name].state_dict())

    def count_parameters(self) -> dict[str, int]:
        counts = {name: count_parameters(network) for name, network in self.named_children()}
        return {"generator": counts.pop("upsampler"), **counts}

    def check_request(self, request: DepthRequest) -> None:
        if request.quality == "best" and self.spec.arch != "fast":
            raise UsageError('`quality="best"` needs a model of the fast architecture, and this one is paper.')
        if (request.denoise or request.uncertainty) and not self.completer:
            option = "denoise" if request.denoise else "uncertainty"
            raise UsageError(f"`{option}` needs a model trained with network.completion, and this one was not.")

    def predict(self, depth: Tensor, guide: Tensor, request: DepthRequest = DEFAULT_REQUEST) -> DepthOutput[Tensor]:
        """Return (1, 1, H, W) maps from (1, 1, h, w) floats and a (1, 3, H, W) uint8 guide, all on the CPU."""
        valid, size = (depth > 0) & (depth < torch.inf), get_spatial_size(guide)
        is_full_size = torch.full((), sum(size)) == sum(get_spatial_size(depth))
        measured = depth.where(valid, 0)
        if self.spec.calibration and not request.protocol:
            measured = apply_calibration(self.spec.calibration, measured).where(
                request.denoise | ~is_full_size, measured
            )
        unit = measured.where(valid, torch.inf).min()
        normalized = (measured / unit).clamp_(max=MAX_DYNAMIC_RANGE).float()
        output, uncertainty = self._run_networks(normalized.to(self.device), guide.to(self.device), request)
        output = output.to(depth).clamp_(min=MIN_DEPTH_FRACTION).mul_(unit)
        if not request.denoise and not is_true_outside_export(~is_full_size):  # Normalizing rounded the measurements.
            output = output.where(~is_full_size | ~sample_centers(valid, size), sample_centers(depth, size))
        return DepthOutput(output, None if uncertainty is None else uncertainty.to(depth).mul_(unit))

    @torch.no_grad()
    def predict_arrays(
        self, depth: np.ndarray, guide: Image.Image, request: DepthRequest = DEFAULT_REQUEST
    ) -> DepthOutput[np.ndarray]:
        """Return (H, W) floats of the guide's size."""
        values = hwc_to_nchw(depth.astype(np.result_type(depth.dtype, np.float32), copy=False))
        with disable_tf32():
            output, uncertainty = self.predict(values, image_to_uint8(guide), request)
        return DepthOutput(output[0, 0].numpy(), None if uncertainty is None else uncertainty[0, 0].numpy())

    def _run_networks(self, depth: Tensor, guide: Tensor, request: DepthRequest) -> DepthOutput[Tensor]:
        if not self.completer:
            return DepthOutput(self.upsampler.upsample(depth, guide, request.protocol, request.quality), None)
        size, valid, uncertainty = get_spatial_size(guide), depth > 0, None
        is_full_size = is_same_size(get_spatial_size(depth), size)
        depth = self.denoiser.denoise(depth, guide) if self.denoiser and request.denoise else depth
        # Bicubic ringing dips below zero at steep edges, and the upsampler is trained to fill such samples.
        keeps_holes, completed = request.protocol == "bicubic" and not is_full_size, depth
        if request.uncertainty or not (keeps_holes or is_true_outside_export(valid.all())):
            completed, uncertainty = self.completer.complete(depth, guide, uses_flips=request.quality == "best")
        if is_true_outside_export(is_full_size):
            return DepthOutput(completed, uncertainty if request.uncertainty else None)
        depth = depth if keeps_holes else completed
        output = self.upsampler.upsample(depth, guide, request.protocol, request.quality, has_holes=keeps_holes)
        if torch.compiler.is_exporting():
            output = output.where(torch.full((), sum(size)) > sum(get_spatial_size(depth)), sample_centers(depth, size))
        if uncertainty is None or not request.uncertainty:
            return DepthOutput(output, None)
        return DepthOutput(output, estimate_upsampling_error(output, completed, uncertainty.where(~valid, 0)))

"""Depth's training data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.depth.calibration import fit_calibration
from guidegan_cli.tasks.depth.completion.example_sampler import sample_completion_example
from guidegan_cli.tasks.depth.config import DepthConfig
from guidegan_cli.tasks.depth.crop_sampler import RgbdCropSampler
from guidegan_cli.tasks.depth.denoising.example_sampler import sample_denoising_example
from guidegan_cli.tasks.depth.example_sampler import sample_upsampling_example
from guidegan_cli.tasks.depth.layouts import SENSOR_DIRECTORY, RgbdFrame, RgbdRecord, find_rgbd_records
from guidegan_cli.tasks.depth.upsamplers import UPSAMPLER_BY_ARCH

CALIBRATION_FRAME_COUNT = 40


class DepthDataset(TrainingDataset[DepthConfig]):
    def __init__(self, config: DepthConfig) -> None:
        super().__init__(config)
        self.records, data = find_rgbd_records(self.root, "train"), config.data
        training, validation = split_holdout(self.records, data.holdout)
        self.frames, self.validation_frames = _cache_frames(training, data.cache_mb << 20), _cache_frames(validation, 0)
        if config.arch == "fast" and data.protocol == "corner":  # At inference it shifts corners to centers.
            data = data.model_copy(update={"protocol": "centre"})
        has_sensor_depth = any(record.has_sensor_depth for record in training)
        self.uses_sensor_depth = has_sensor_depth and data.protocol in ("mixed", "sensor")
        self.calibration = fit_calibration(self._iter_sensor_pairs()) if self.uses_sensor_depth else None
        self.crops = RgbdCropSampler(self.frames, data, config.seed, self.calibration)

    def __len__(self) -> int:
        return len(self.frames)

    def describe(self) -> str:
        counts = f"Frames: {len(self.frames)} to train on, and {len(self.validation_frames)} to validate on."
        return counts + (f" The inputs are the sensor's own, from {SENSOR_DIRECTORY}/." if self.calibration else "")

    def get_batch(self, step: int, rows: range) -> list[Tensor]:
        """Return the fields of `FullSizeExample` or, on the upsampler's steps, those of `_get_upsampling_example`."""
        samplers: dict[str, Callable[[int], Sequence[Tensor]]] = {
            "upsampling": self._get_upsampling_example,
            "completion": partial(sample_completion_example, self.crops),
            "denoising": partial(sample_denoising_example, self.crops),
        }
        examples = map(samplers[self.config.get_objective(step)], self.get_positions(step, rows))
        return [torch.cat(tensors) for tensors in zip(*examples, strict=True)]

    def get_file_groups(self) -> list[Sequence[Path]]:
        return [list(dict.fromkeys(record.path for record in self.records))]

    def _iter_sensor_pairs(self) -> Iterator[tuple[Tensor, Tensor]]:
        for index in get_evenly_spaced_indices(len(self.frames), CALIBRATION_FRAME_COUNT):
            if (frame := self.frames.get(index)) and frame.sensor_depth is not None:
                yield hwc_to_nchw(frame.sensor_depth).float(), hwc_to_nchw(frame.depth).float()

    def _get_upsampling_example(self, position: int) -> Sequence[Tensor]:
        """Return the ground truth, its valid mask, the example's error scale, and the upsampler's inputs."""
        protocol, low_res_depth, guide, ground_truth, valid = sample_upsampling_example(
            self.crops, position, has_holes=not self.config.network.completion
        )
        upsampler_class = UPSAMPLER_BY_ARCH[self.config.arch]
        inputs = upsampler_class.prepare_inputs(low_res_depth, guide, protocol)
        return ground_truth, valid, upsampler_class.get_error_scale(inputs, ground_truth, valid), *inputs


def _cache_frames(records: Sequence[RgbdRecord], capacity_bytes: int) -> LoadingCache[RgbdRecord, RgbdFrame]:
    return LoadingCache(records, lambda record: record.read(), _get_size, capacity_bytes)


def _get_size(frame: RgbdFrame) -> int:
    return sum(array.nbytes for array in frame if array is not None)

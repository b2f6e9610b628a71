"""The samples on which a depth run is validated."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

import numpy as np

from guidegan_cli.errors import GuideganError
from guidegan_cli.tasks.depth import protocols
from guidegan_cli.tasks.depth.config import DepthConfig
from guidegan_cli.tasks.depth.dataset import DepthDataset
from guidegan_cli.tasks.depth.layouts import RgbdFrame
from guidegan_cli.tasks.depth.protocols import DepthEvaluationSample

UPSAMPLING_PROTOCOLS = (("bicubic", 16), ("centre", 8), ("bicubic", 4))


def list_protocols(config: DepthConfig) -> list[tuple[str, int]]:
    """Return the protocols and scale factors of what the run trains."""
    data = config.data
    upsampling = [
        (
            {"mixed": protocol, "sensor": "centre"}.get(data.protocol, data.protocol),
            scale if data.scale == "mixed" else round(data.scale),
        )
        for protocol, scale in UPSAMPLING_PROTOCOLS
    ]
    by_objective = {"upsampling": upsampling, "completion": [("sparse", 1), ("holes", 1)], "denoising": [("noise", 1)]}
    return [setting for objective in config.get_objective_fractions() for setting in by_objective[objective]]


def make_validation_samples(dataset: DepthDataset, count: int, crop_size: int) -> list[DepthEvaluationSample]:
    """Return samples of held-out frames or, if none of those can be scored, of training frames."""
    samples: list[DepthEvaluationSample] = []
    can_denoise = dataset.config.network.completion
    for frames in (dataset.validation_frames, dataset.frames):
        settings: Iterator[tuple[str, int]] = cycle(list_protocols(dataset.config))
        for index, (protocol, scale) in zip(range(count if len(frames) else 0), settings, strict=False):
            with suppress(GuideganError):  # It is too small, or has too many holes.
                if frame := frames.get(index * len(frames) // count):
                    uses_sensor = dataset.uses_sensor_depth and frame.sensor_depth is not None
                    samples.append(
                        _make_sample(frame, "sensor" if uses_sensor else protocol, scale, index, crop_size, can_denoise)
                    )
        if samples:
            break
    return samples


def _make_sample(
    frame: RgbdFrame, protocol: str, scale: int, seed: int, crop_size: int, can_denoise: bool
) -> DepthEvaluationSample:
    if protocol == "sensor":  # Whole, because the calibration depends on the position.
        sample = protocols.make_sensor_sample(frame)
        return replace(sample, is_noisy=can_denoise and sample.depth.shape == sample.ground_truth.shape)
    if protocol == "sparse":
        return protocols.make_sparse_sample(frame, np.random.default_rng(seed))
    top, left = (max(0, length - crop_size) // 2 for length in frame.depth.shape)
    crop = RgbdFrame(*(array[top : top + crop_size, left : left + crop_size] for array in (frame.photo, frame.depth)))
    if protocol == "holes":
        return protocols.make_hole_sample(crop, np.random.default_rng(seed))
    if protocol == "noise":
        return protocols.make_noisy_sample(crop, np.random.default_rng(seed))
    return protocols.make_upsampling_sample(crop, scale, protocol)

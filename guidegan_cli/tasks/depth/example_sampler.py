"""The upsampler's training examples: crops, each with a degraded low-resolution input."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from torch import Tensor

from guidegan_cli.data.procedural import sample_log_uniform
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.depth.config import DepthDataConfig
from guidegan_cli.tasks.depth.crop_sampler import RgbdCropSampler
from guidegan_cli.tasks.depth.degradations import downsample_by_protocol, fill_with_nearest
from guidegan_cli.tasks.depth.sensor import simulate_sensor

BICUBIC_PROBABILITY = 0.65  # of mixed examples; the rest come from the simulated sensor
# The probability of each (min, max) scale factor. Real ground truth is too blurred to teach the small ones much.
BICUBIC_SCALES = {
    "real": {(4, 4): 0.08, (8, 8): 0.15, (16, 16): 0.73, (1.5, 16): 0.04},
    "synthetic": {(4, 4): 0.22, (8, 8): 0.43, (16, 16): 0.3, (1.5, 16): 0.05},
}
SENSOR_SCALES = {(4, 4): 0.06, (8, 8): 0.4, (16, 16): 0.27, (1.1, 16): 0.27}
FULL_SIZE_PROBABILITY = 0.11
INVERSION_PROBABILITIES = {"real": 0.15, "synthetic": 0.3}
CROP_CANDIDATE_COUNTS = {"real": 4, "synthetic": 2}


class DepthExample(NamedTuple):
    """Tensors of shape (1, C, H, W). Depth has a mean of one."""

    protocol: str | None
    low_res_depth: Tensor
    guide: Tensor
    ground_truth: Tensor
    valid: Tensor


def sample_upsampling_example(crops: RgbdCropSampler, position: int, has_holes: bool) -> DepthExample:
    """Return the example at `position` in the run, on which alone it depends, with the seed.

    Without `has_holes` no sample is missing, as when a completion network precedes the upsampler.
    """
    rng, config = np.random.default_rng([crops.seed, position, 0]), crops.config
    if pair := crops.sample_sensor_pair(position, rng, is_full_size=False):
        sensor_depth = pair.sensor_depth if has_holes else fill_with_nearest(pair.sensor_depth, pair.sensor_depth > 0)
        low_res_depth, guide, ground_truth = map(hwc_to_nchw, (sensor_depth, pair.photo, pair.ground_truth))
        return DepthExample(None, low_res_depth, guide.float(), ground_truth, ground_truth > 0)
    kind = "synthetic" if rng.random() < config.synthetic_fraction else "real"
    sample_crop = crops.sample_synthetic if kind == "synthetic" else crops.sample_real
    photo, depth = sample_crop(position, rng, CROP_CANDIDATE_COUNTS[kind])
    valid = depth > 0
    depth = fill_with_nearest(depth, valid)
    if config.augment and rng.random() < INVERSION_PROBABILITIES[kind]:
        depth = 1 / depth
    ground_truth = hwc_to_nchw((depth / depth[valid].mean(dtype=np.float64)).astype(np.float32))
    guide, valid_mask = hwc_to_nchw(photo).float(), hwc_to_nchw(valid)
    protocol, scale = _sample_degradation(config, kind, has_holes, rng)
    size = max(1, round(depth.shape[0] / scale)), max(1, round(depth.shape[1] / scale))
    measured = valid_mask if has_holes else ground_truth > 0
    if protocol == "sensor":
        return DepthExample(
            None, simulate_sensor(ground_truth, measured, size, has_holes, rng), guide, ground_truth, valid_mask
        )
    low_res_depth = downsample_by_protocol(protocol, ground_truth, measured, size)
    if not low_res_depth.any():
        low_res_depth = downsample_by_protocol(protocol, ground_truth, ground_truth > 0, size)
    return DepthExample(protocol, low_res_depth, guide, ground_truth, valid_mask)


def _sample_degradation(config: DepthDataConfig, kind: str, has_holes: bool, rng: Generator) -> tuple[str, float]:
    protocol: str = config.protocol
    if protocol == "mixed":
        protocol = "bicubic" if rng.random() < BICUBIC_PROBABILITY else "sensor"
    if config.scale != "mixed":
        return protocol, config.scale
    if protocol != "bicubic" and has_holes and rng.random() < FULL_SIZE_PROBABILITY:
        return protocol, 1
    probabilities = BICUBIC_SCALES[kind] if protocol == "bicubic" else SENSOR_SCALES
    return protocol, sample_log_uniform(rng, *rng.choice(list(probabilities), p=list(probabilities.values())))

"""The completion network's training examples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from guidegan_cli.tasks.depth.completion import patterns
from guidegan_cli.tasks.depth.completion.completer import WORKING_SIDE
from guidegan_cli.tasks.depth.crop_sampler import RgbdCropSampler
from guidegan_cli.tasks.depth.full_size_example import FullSizeExample, sample_clean_crop
from guidegan_cli.tasks.depth.sensor import add_sensor_noise


class SensorKind(NamedTuple):
    probability: float
    sample_mask: Callable[[np.ndarray, Generator], np.ndarray]
    noise_probability: float


SENSOR_KINDS = (
    SensorKind(0.43, patterns.sample_points, 0.06),
    SensorKind(0.1, patterns.sample_scan_lines, 0.3),
    SensorKind(0.05, patterns.sample_grid, 0.2),
    SensorKind(0.42, patterns.sample_dense, 0.2),
)


def sample_completion_example(crops: RgbdCropSampler, position: int) -> FullSizeExample:
    rng = np.random.default_rng([crops.seed, position, 2])
    if pair := crops.sample_sensor_pair(position, rng, is_full_size=True):
        return FullSizeExample.from_arrays(pair.sensor_depth, pair.photo, pair.ground_truth)
    kind = SENSOR_KINDS[rng.choice(len(SENSOR_KINDS), p=[kind.probability for kind in SENSOR_KINDS])]
    photo, depth, valid = sample_clean_crop(crops, position, rng, candidate_count=1, short_side=WORKING_SIDE)
    mask = valid & kind.sample_mask(depth, rng)
    mask.flat[rng.choice(np.flatnonzero(valid))] = True
    measured = add_sensor_noise(depth, rng) if rng.random() < kind.noise_probability else depth
    return FullSizeExample.from_arrays(measured * mask, photo, depth * valid)

"""The denoising network's training examples."""

import numpy as np

from guidegan_cli.tasks.depth.completion.patterns import sample_dense
from guidegan_cli.tasks.depth.crop_sampler import RgbdCropSampler
from guidegan_cli.tasks.depth.full_size_example import FullSizeExample, sample_clean_crop
from guidegan_cli.tasks.depth.sensor import add_sensor_noise

NOISE_PROBABILITY, HOLE_PROBABILITY = 0.96, 0.25


def sample_denoising_example(crops: RgbdCropSampler, position: int) -> FullSizeExample:
    rng = np.random.default_rng([crops.seed, position, 3])
    if pair := crops.sample_sensor_pair(position, rng, is_full_size=True):
        return FullSizeExample.from_arrays(pair.sensor_depth, pair.photo, pair.ground_truth)
    photo, depth, valid = sample_clean_crop(crops, position, rng, candidate_count=2)
    mask = valid & sample_dense(depth, rng) if rng.random() < HOLE_PROBABILITY else valid
    measured = add_sensor_noise(depth, rng) if rng.random() < NOISE_PROBABILITY else depth
    return FullSizeExample.from_arrays(measured * mask, photo, depth * valid)

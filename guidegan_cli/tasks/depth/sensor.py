"""A simulated depth sensor: point samples, some of which are noisy, blurred or missing."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from scipy.ndimage import map_coordinates
from torch import Tensor

from guidegan_cli.data.procedural import sample_log_uniform, sample_smooth_noise
from guidegan_cli.ops.shapes import Size, get_spatial_size
from guidegan_cli.tasks.depth.resampling import max_filter_3x3, sample_centers

BLUR_PROBABILITY, NOISE_PROBABILITY, HOLE_PROBABILITY = 0.18, 0.3, 0.3
SHADOW_PROBABILITY = 0.7  # given that there are holes
MIN_VALID_FRACTION = 0.2


def simulate_sensor(ground_truth: Tensor, valid: Tensor, size: Size, has_holes: bool, rng: Generator) -> Tensor:
    """Return (1, 1, *size) with zeros for holes, from depth that has been filled wherever it is not `valid`."""
    is_full_size = size == get_spatial_size(ground_truth)
    if rng.random() < BLUR_PROBABILITY and not is_full_size:  # Time-of-flight pixels average their area.
        low_res_depth = F.interpolate(ground_truth, size, mode="bilinear", antialias=True)
        low_res_depth = low_res_depth.lerp(
            F.avg_pool2d(low_res_depth, 3, 1, 1, count_include_pad=False), max(0, rng.uniform(-0.5, 0.7))
        )
    else:
        low_res_depth = sample_centers(ground_truth, size)
    if rng.random() < NOISE_PROBABILITY and not is_full_size:
        level = sample_log_uniform(rng, 0.001, 0.015)
        low_res_depth = low_res_depth * (1 + level * torch.tensor(sample_smooth_noise(rng, *size, rng.uniform(1, 2))))
    measured = sample_centers(valid.float(), size) > 0
    if has_holes and (rng.random() < HOLE_PROBABILITY or is_full_size):
        remaining = measured & ~_sample_holes(low_res_depth, ground_truth.shape[-1] / size[1], rng)
        measured = remaining if remaining.float().mean() > MIN_VALID_FRACTION else measured
    return low_res_depth * measured if measured.any() else low_res_depth


def add_sensor_noise(depth: np.ndarray, rng: Generator) -> np.ndarray:
    """Add a triangulating sensor's errors (Nguyen et al., 2012): lateral jitter, axial noise and quantization."""
    if rng.random() < 0.5:
        jitter, feature_size = rng.uniform(0.2, 0.9), rng.uniform(-2, 3)
        offsets = np.stack([_sample_noise(depth.shape, feature_size, rng) for _ in range(2)])
        depth = map_coordinates(depth, np.indices(depth.shape) + jitter * offsets, order=0, mode="nearest")
    relative_std = sample_log_uniform(rng, 0.0015, 0.025)
    relative_depth = np.minimum(depth / np.median(depth), 3)
    noise = _sample_noise(depth.shape, rng.uniform(-5, 3), rng)
    depth = depth * np.exp(relative_std * relative_depth ** rng.uniform(0, 1.3) * noise)
    if rng.random() < 0.5:
        step = relative_std * rng.uniform(0.5, 3) / np.median(depth)
        depth = np.where(depth * step < 0.1, 1 / (np.maximum(1, np.round(1 / (depth * step))) * step), depth)
    return depth.astype(np.float32)


def _sample_noise(size: Size, feature_size: float, rng: Generator) -> np.ndarray:
    """Return noise of about unit variance, which is white for a `feature_size` of at most one."""
    return sample_smooth_noise(rng, *size, feature_size) if feature_size > 1 else rng.standard_normal(size, np.float32)


def _sample_holes(low_res_depth: Tensor, scale: float, rng: Generator) -> Tensor:
    """Return a mask of non-reflective patches, isolated dropouts, and a projector's shadows beside edges."""
    size = get_spatial_size(low_res_depth)
    patches = sample_smooth_noise(rng, *size, max(1, sample_log_uniform(rng, 4, 50) / scale)) > rng.uniform(0.5, 2.5)
    holes = torch.from_numpy(patches | (rng.random(size) < sample_log_uniform(rng, 0.001, 0.1)))
    if rng.random() > SHADOW_PROBABILITY:
        return holes[None, None]
    steps = max_filter_3x3(low_res_depth) - low_res_depth
    edges = (steps > steps.max() * rng.uniform(0.1, 0.6)).float()
    band_width, band_height = (int(sample_log_uniform(rng, 1, max_size) / scale) for max_size in (24, 6))
    left = int(rng.choice([0, band_width // 2, band_width]))
    bands = F.max_pool2d(
        F.pad(edges, [left, band_width - left, band_height // 2, band_height - band_height // 2]),
        (band_height + 1, band_width + 1),
        1,
    )
    return holes | (bands.bool() & torch.tensor(sample_smooth_noise(rng, *size, 16) > -1))

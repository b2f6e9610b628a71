"""Where real sensors measure: the masks on which the completion network trains."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter

from guidegan_cli.data.procedural import sample_log_uniform, sample_smooth_noise
from guidegan_cli.ops.shapes import Size

BENCHMARK_DENSITY = 500 / (304 * 228)


def sample_points(depth: np.ndarray, rng: Generator) -> np.ndarray:
    """Scattered points, as from SLAM or a spot sensor."""
    is_typical = rng.random() < 0.7
    density = BENCHMARK_DENSITY * sample_log_uniform(rng, *((0.7, 1.4) if is_typical else (0.3, 30)))
    mask = rng.random(depth.shape, np.float32) < density
    return mask if is_typical or rng.random() < 0.5 else mask & _sample_patches(depth.shape, rng)


def sample_scan_lines(depth: np.ndarray, rng: Generator) -> np.ndarray:
    """A spinning LiDAR's curved lines, which end below the top of the image and are displaced by parallax."""
    height, width = depth.shape
    y, x = np.ogrid[:height, :width]
    curve = rng.normal(0, 0.05) * x + rng.normal(0, 0.05) * (x - width * rng.random()) ** 2 / width
    parallax = rng.uniform(0, 3) * np.minimum(np.median(depth) / depth, 4)
    mask = (y + curve + parallax) % sample_log_uniform(rng, 1.5, 12) < 1
    mask &= rng.random(depth.shape, np.float32) < sample_log_uniform(rng, 0.08, 0.8)
    mask &= y >= height * rng.uniform(-0.3, 0.4)
    return mask & _sample_patches(depth.shape, rng) if rng.random() < 0.4 else mask


def sample_grid(depth: np.ndarray, rng: Generator) -> np.ndarray:
    """A low-resolution map with holes."""
    spacing = sample_log_uniform(rng, 1.2, 12)
    rows, columns = ((np.arange(length) + rng.uniform(0, spacing)) % spacing < 1 for length in depth.shape)
    return rows[:, None] & columns & sample_dense(depth, rng)


def sample_dense(depth: np.ndarray, rng: Generator) -> np.ndarray:
    """A depth camera's image: without non-reflective patches, unregistered borders, shadows and distant surfaces."""
    mask = _sample_patches(depth.shape, rng)
    for view in (mask, mask.T, mask[::-1], mask.T[::-1]):
        if rng.random() < 0.3:
            view[: int(sample_log_uniform(rng, 4, 36))] = False
    if rng.random() < 0.3:
        top, left = (rng.integers(length) for length in depth.shape)
        half_height, half_width = rng.integers(4, 50, 2)
        mask[max(0, top - half_height) : top + half_height, max(0, left - half_width) : left + half_width] = False
    if rng.random() < 0.5:
        mask &= ~_sample_shadows(depth, rng)
    if rng.random() < 0.06:
        mask &= depth <= np.quantile(depth[::4, ::4], rng.uniform(0.8, 0.98))
    return mask & (rng.random(depth.shape, np.float32) > sample_log_uniform(rng, 1e-4, 0.1))


def _sample_patches(size: Size, rng: Generator) -> np.ndarray:
    """Return a mask without some blobs that have ragged outlines."""
    feature_size = sample_log_uniform(rng, 16, 150)
    field = sample_smooth_noise(rng, *size, feature_size)
    field = field + rng.uniform(0.1, 0.6) * sample_smooth_noise(rng, *size, max(2, feature_size / 5))
    return field < np.quantile(field[::4, ::4], rng.uniform(0.6, 0.95))


def _sample_shadows(depth: np.ndarray, rng: Generator) -> np.ndarray:
    height, width = depth.shape
    edges = maximum_filter(depth, 3) > depth * (1 + sample_log_uniform(rng, 0.03, 0.2))
    band_height, band_width = (int(sample_log_uniform(rng, 1, max_size)) for max_size in (5, 14))
    origin = int(rng.integers(-(band_width // 2), (band_width + 1) // 2))
    bands = maximum_filter(edges, (band_height, band_width), origin=(0, origin))
    return bands & (sample_smooth_noise(rng, height, width, 12) > -0.8)

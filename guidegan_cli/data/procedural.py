"""Random primitives for synthetic training data."""

import numpy as np
from numpy.random import Generator
from PIL import Image


def sample_log_uniform(rng: Generator, minimum: float, maximum: float) -> float:
    return float(minimum * (maximum / minimum) ** rng.random())


def sample_smooth_noise(rng: Generator, height: int, width: int, feature_size: float) -> np.ndarray:
    """Return (height, width) noise of about unit variance, whose features are `feature_size` pixels wide."""
    coarse = rng.standard_normal((int(height / feature_size) + 2, int(width / feature_size) + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))

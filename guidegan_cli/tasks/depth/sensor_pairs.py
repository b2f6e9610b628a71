"""Training crops of frames that have a sensor's own measurement beside the ground truth."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.depth.calibration import apply_calibration
from guidegan_cli.tasks.depth.config import SensorCalibration
from guidegan_cli.tasks.depth.layouts import RgbdFrame

MAX_CROP_ATTEMPTS = 8


class SensorCrop(NamedTuple):
    """Both depth maps are divided by the ground truth's mean, and have zeros for holes."""

    photo: np.ndarray
    ground_truth: np.ndarray
    sensor_depth: np.ndarray


def sample_sensor_crop(
    frame: RgbdFrame, size: tuple[int, int], calibration: SensorCalibration | None, rng: Generator
) -> SensorCrop | None:
    """Return a crop of `size` (width, height), or None if all that were tried are holes.

    It is never flipped, since a sensor's misregistration has a direction.
    """
    assert frame.sensor_depth is not None
    sensor_depth = frame.sensor_depth.astype(np.float32)
    if calibration:
        sensor_depth = apply_calibration(calibration, hwc_to_nchw(sensor_depth))[0, 0].numpy()
    # The crop covers whole samples, so under a fractional scale factor the photo is resampled slightly.
    sensor_size = np.array(sensor_depth.shape[::-1])
    scale = frame.depth.shape[::-1] / sensor_size
    extent = np.clip(np.round(size / scale), 1, sensor_size).astype(int)
    for _ in range(MAX_CROP_ATTEMPTS):
        start = rng.integers(sensor_size - extent + 1)
        low_res_depth = sensor_depth[start[1] : start[1] + extent[1], start[0] : start[0] + extent[0]]
        columns, rows = (
            (factor * (first + (np.arange(length) + 0.5) * count / length)).astype(int)
            for factor, first, count, length in zip(scale, start, extent, size, strict=True)
        )
        ground_truth = frame.depth[np.ix_(rows, columns)].astype(np.float32)
        if ground_truth.any() and low_res_depth.any():
            box = np.minimum(np.concatenate([start, start + extent]) * np.tile(scale, 2), 2 * frame.depth.shape[::-1])
            photo = Image.fromarray(frame.photo).resize(size, Image.Resampling.BICUBIC, tuple(box))
            mean = ground_truth[ground_truth > 0].mean()
            return SensorCrop(np.asarray(photo), ground_truth / mean, low_res_depth / mean)
    return None

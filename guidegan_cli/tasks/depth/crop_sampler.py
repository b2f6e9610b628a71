"""Augmented crops of real and synthetic frames, for training."""

from functools import lru_cache
from math import prod

import numpy as np
from numpy.random import Generator
from PIL import Image

from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.procedural import sample_log_uniform
from guidegan_cli.data.sampling import get_shuffled_index
from guidegan_cli.media.depth.holes import get_valid_mask
from guidegan_cli.tasks.depth.config import DepthDataConfig, SensorCalibration
from guidegan_cli.tasks.depth.layouts import RgbdFrame, RgbdPair, RgbdRecord
from guidegan_cli.tasks.depth.sensor_pairs import SensorCrop, sample_sensor_crop
from guidegan_cli.tasks.depth.synthetic_scenes import SCENE_SIZE, render_scene

PIXELS_PER_SCENE = 800_000  # of examples; rendering a scene costs as much as training on a fiftieth of that
ACTIVE_SCENE_COUNT = 500
HALF_RESOLUTION_PROBABILITY = 0.2
SENSOR_PROBABILITY = 0.9  # The other examples keep a small dataset from being memorized.


class RgbdCropSampler:
    """A crop is a photo in [0, 255], and float32 depth with holes as zeros, of the size `config.crop`.

    `position` is the example's in the run, and the crop is the roughest of `candidate_count` random ones.
    """

    def __init__(
        self,
        frames: LoadingCache[RgbdRecord, RgbdFrame],
        config: DepthDataConfig,
        seed: int,
        calibration: SensorCalibration | None,
    ) -> None:
        self.frames, self.config, self.seed, self.calibration = frames, config, seed, calibration
        self._get_scene = lru_cache(2 * ACTIVE_SCENE_COUNT)(self._render_scene)

    def _get_frame(self, position: int) -> RgbdFrame:
        return self.frames[get_shuffled_index(position, len(self.frames), self.seed)]

    def sample_real(
        self, position: int, rng: Generator, candidate_count: int, short_side: int | None = None
    ) -> RgbdPair:
        """Crop a frame, which is first reduced by the whole factor that brings it nearest to `short_side`, if given."""
        photo, depth, _ = self._get_frame(position)
        if short_side:
            factor = max(1, round(min(depth.shape) / short_side))
        else:
            factor = 2 if self.config.augment and rng.random() < HALF_RESOLUTION_PROBABILITY else 1
        if factor > 1 and get_valid_mask(depth[::factor, ::factor]).any():
            is_aliased = short_side and rng.random() < 0.5
            photo = photo[::factor, ::factor] if is_aliased else np.asarray(Image.fromarray(photo).reduce(factor))
            depth = depth[::factor, ::factor]
        return self._crop(photo, depth, rng, candidate_count)

    def sample_synthetic(self, position: int, rng: Generator, candidate_count: int) -> RgbdPair:
        """Crop a synthetic scene, whose values are disparities."""
        newest = position * min(prod(self.config.crop), SCENE_SIZE**2) // PIXELS_PER_SCENE + 8
        photo, disparity = self._get_scene(int(rng.integers(max(0, newest - ACTIVE_SCENE_COUNT), newest)))
        if rng.random() < 0.5:
            photo, disparity = photo.swapaxes(0, 1), disparity.T
        if rng.random() < 0.5:
            photo, disparity = photo[::-1], disparity[::-1]
        photo, disparity = self._crop(photo, disparity, rng, candidate_count)
        return photo[..., rng.permutation(3)] if self.config.augment else photo, disparity

    def sample_sensor_pair(self, position: int, rng: Generator, is_full_size: bool) -> SensorCrop | None:
        """Usually return a crop with the sensor's own depth, if the frame has some that `is_full_size` or is not."""
        if not self.calibration or rng.random() > SENSOR_PROBABILITY:
            return None
        frame = self._get_frame(position)
        if frame.sensor_depth is None or (frame.sensor_depth.shape == frame.depth.shape) != is_full_size:
            return None
        crop = sample_sensor_crop(frame, self.config.crop, self.calibration, rng)
        return crop and crop._replace(photo=self._vary_exposure(crop.photo, rng))

    def _vary_exposure(self, photo: np.ndarray, rng: Generator) -> np.ndarray:
        if not self.config.augment:
            return photo
        return photo * (rng.uniform(0.85, 1.1, 3) * sample_log_uniform(rng, 0.6, 1.1)).astype(np.float32)

    def _render_scene(self, index: int) -> RgbdPair:
        rng = np.random.default_rng([self.seed, index, 1])
        return render_scene(rng, lambda rng: self.frames[int(rng.integers(len(self.frames)))].photo)

    def _crop(self, photo: np.ndarray, depth: np.ndarray, rng: Generator, candidate_count: int) -> RgbdPair:
        candidate_count = candidate_count if self.config.augment else 1
        photo, depth = _crop_roughest(photo, depth, self.config.crop, candidate_count, rng)
        if rng.random() < 0.5:
            photo, depth = photo[:, ::-1], depth[:, ::-1]
        return self._vary_exposure(photo, rng), depth


def _crop_roughest(
    photo: np.ndarray, depth: np.ndarray, size: tuple[int, int], candidate_count: int, rng: Generator
) -> RgbdPair:
    """Return the roughest of some random crops, with holes as zeros. A small frame is padded with holes."""
    width, height = size
    max_offset = np.maximum(0, np.subtract(depth.shape, (height, width)))

    def get_window(top: int, left: int) -> tuple[slice, slice]:
        return np.s_[top : top + height, left : left + width]

    best_window = max(
        (get_window(*rng.integers(max_offset + 1)) for _ in range(candidate_count)),
        key=lambda crop: _compute_roughness(depth[crop]),
    )
    if not get_valid_mask(depth[best_window]).any():
        best_window = get_window(*np.minimum(max_offset, rng.choice(np.argwhere(get_valid_mask(depth)))))
    photo, depth = (
        photo[best_window],
        np.where(get_valid_mask(depth[best_window]), depth[best_window], 0).astype(np.float32),
    )
    if depth.shape == (height, width):
        return photo, depth
    padding = [(0, height - depth.shape[0]), (0, width - depth.shape[1])]
    return np.pad(photo, [*padding, (0, 0)], "edge"), np.pad(depth, padding)


def _compute_roughness(depth: np.ndarray) -> float:
    coarse = np.where(get_valid_mask(depth[::4, ::4]), depth[::4, ::4], np.nan).astype(np.float64)
    return float(sum(np.nansum(np.diff(coarse, 2, axis) ** 2) for axis in (0, 1)))

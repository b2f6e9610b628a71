"""The benchmark protocols, each of which turns a frame into a model's input and the pixels to score."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.paths import list_files
from guidegan_cli.media.depth.holes import DepthConvention, get_valid_mask
from guidegan_cli.media.depth.io import DEPTH_HANDLER, read_depth
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.depth.completion.completer import WORKING_SIDE
from guidegan_cli.tasks.depth.completion.patterns import sample_dense
from guidegan_cli.tasks.depth.degradations import downsample_by_protocol, fill_with_nearest
from guidegan_cli.tasks.depth.layouts import RgbdFrame
from guidegan_cli.tasks.depth.sensor import add_sensor_noise

BORDER = 6  # pixels that the published upsampling scores leave out
INTERIOR = np.s_[BORDER:-BORDER, BORDER:-BORDER]
# The completion protocols remove NYU's white border. These margins are for its 480 rows, and scale with the height.
HOLE_MARGINS, SPARSE_MARGINS, NYU_HEIGHT = (16, 16), (12, 16), 480
POINT_COUNT = 500


@dataclass(frozen=True)
class DepthEvaluationSample:
    """`depth` is the model's input, with holes as zeros. `protocol` and `is_noisy` are what the model is told."""

    guide: Image.Image
    depth: np.ndarray
    ground_truth: np.ndarray
    is_scored: np.ndarray
    label: str
    protocol: str | None = None
    is_noisy: bool = False

    def __post_init__(self) -> None:
        if not self.is_scored.any():
            raise GuideganError(f"has no valid depth to score under '{self.label}'.")
        if not self.depth.any():
            raise GuideganError(f"has a hole at every point that '{self.label}' samples.")

    def compute_errors(self, result: np.ndarray) -> dict[str, float]:
        difference = result[self.is_scored].astype(np.float64) - self.ground_truth[self.is_scored]
        return {"rmse": float(np.sqrt(np.mean(difference**2))), "mae": float(np.mean(np.abs(difference)))}


def make_upsampling_sample(frame: RgbdFrame, scale: int, protocol: str) -> DepthEvaluationSample:
    """Crop the frame to a multiple of `scale`, and downsample it."""
    rows, columns = (length // scale for length in frame.depth.shape)
    crop = np.s_[: rows * scale, : columns * scale]
    ground_truth = frame.depth[crop].astype(np.float32)
    valid, is_scored = get_valid_mask(ground_truth), _get_interior_mask(ground_truth)
    if not is_scored.any():
        raise GuideganError(f"has no valid depth to score at ×{scale}, inside a border of {BORDER} pixels.")
    filled = hwc_to_nchw(fill_with_nearest(ground_truth, valid))
    depth = downsample_by_protocol(protocol, filled, hwc_to_nchw(valid), (rows, columns))[0, 0].numpy()
    guide = Image.fromarray(frame.photo[crop])
    return DepthEvaluationSample(guide, depth, ground_truth, is_scored, f"{protocol} x{scale}", protocol)


def make_sensor_sample(frame: RgbdFrame) -> DepthEvaluationSample:
    if frame.sensor_depth is None:
        raise GuideganError("has no sensor depth in a lowres_depth/ directory.")
    depth, ground_truth = frame.sensor_depth.astype(np.float32), frame.depth.astype(np.float32)
    is_scored = _get_interior_mask(ground_truth)
    return DepthEvaluationSample(Image.fromarray(frame.photo), depth, ground_truth, is_scored, "sensor")


def make_sparse_sample(frame: RgbdFrame, rng: Generator) -> DepthEvaluationSample:
    """Keep `POINT_COUNT` random pixels of the frame at about 304×228."""
    stride = max(1, round(min(frame.depth.shape) / WORKING_SIDE))
    window = _get_inner_window(frame.depth, SPARSE_MARGINS, stride)
    valid = get_valid_mask(frame.depth[window])
    is_given = valid.copy()
    is_given[valid] = rng.permutation(valid.sum()) < POINT_COUNT
    return _make_completion_sample(frame, window, is_given, "sparse")


def make_hole_sample(frame: RgbdFrame, mask: np.ndarray | Generator) -> DepthEvaluationSample:
    """Cut holes into the frame: where a mask of its size is false, or at random."""
    window = _get_inner_window(frame.depth, HOLE_MARGINS)
    if isinstance(mask, np.ndarray):
        return _make_completion_sample(frame, window, mask[window], "holes")
    depth = fill_with_nearest(frame.depth, get_valid_mask(frame.depth))[window]
    return _make_completion_sample(frame, window, sample_dense(depth, mask), "holes")


def make_noisy_sample(frame: RgbdFrame, rng: Generator) -> DepthEvaluationSample:
    ground_truth, valid = frame.depth.astype(np.float32), get_valid_mask(frame.depth)
    depth = add_sensor_noise(fill_with_nearest(ground_truth, valid), rng) * valid
    return DepthEvaluationSample(Image.fromarray(frame.photo), depth, ground_truth, valid, "noise", is_noisy=True)


def read_hole_masks(path: Path) -> list[np.ndarray]:
    """Return the valid pixels of a depth map or of each in a directory, followed by their mirror images."""
    paths = list_files(path, DEPTH_HANDLER.input_suffixes) if path.is_dir() else [path]
    masks = [DepthConvention.infer(depth).get_valid_mask(depth) for depth in map(read_depth, paths)]
    if not masks:
        raise GuideganError(f"{path}: holds no depth maps.")
    return [*masks, *(mask[:, ::-1] for mask in masks)]


def _make_completion_sample(
    frame: RgbdFrame, window: tuple[slice, slice], is_given: np.ndarray, label: str
) -> DepthEvaluationSample:
    ground_truth = frame.depth[window].astype(np.float32)
    valid, guide = get_valid_mask(ground_truth), Image.fromarray(frame.photo[window])
    depth = np.where(valid & is_given, ground_truth, 0)
    return DepthEvaluationSample(guide, depth, ground_truth, valid & ~is_given, label)


def _get_inner_window(depth: np.ndarray, margins: tuple[int, int], stride: int = 1) -> tuple[slice, slice]:
    top, left = (margin * min(depth.shape) // NYU_HEIGHT for margin in margins)
    return np.s_[top : depth.shape[0] - top : stride, left : depth.shape[1] - left : stride]


def _get_interior_mask(ground_truth: np.ndarray) -> np.ndarray:
    mask = np.zeros(ground_truth.shape, bool)
    mask[INTERIOR] = get_valid_mask(ground_truth[INTERIOR])
    return mask

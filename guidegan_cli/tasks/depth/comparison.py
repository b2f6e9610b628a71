"""Showing a depth result beside its input and its ground truth."""

import numpy as np
from PIL import Image

from guidegan_cli.media.depth.colormap import colorize_depth, get_display_range
from guidegan_cli.media.depth.holes import get_valid_mask
from guidegan_cli.media.image_grid import GridCell, make_thumbnail
from guidegan_cli.tasks.depth.protocols import DepthEvaluationSample

WHITE_ERROR = 0.1  # relative to the ground truth's range
CELL_SIZE = 640


def make_comparison_row(
    sample: DepthEvaluationSample, result: np.ndarray, name: str, side: int = CELL_SIZE
) -> list[GridCell]:
    """Return the guide, input, result, ground truth and error, with all depth on one color scale."""
    valid = get_valid_mask(sample.ground_truth)
    display_range = get_display_range(sample.ground_truth[valid])
    white = WHITE_ERROR * (display_range[1] - display_range[0]) or 1
    error = np.abs(result - np.where(valid, sample.ground_truth, result)) / white
    images = [
        sample.guide,
        colorize_depth(sample.depth, display_range).resize(sample.guide.size, Image.Resampling.NEAREST),
        colorize_depth(result, display_range),
        colorize_depth(sample.ground_truth, display_range),
        Image.fromarray((255 * error.clip(0, 1)).astype(np.uint8)).convert("RGB"),
    ]
    rmse = sample.compute_errors(result)["rmse"]
    label = f"input, {sample.label}"
    captions = ["guide", label, name, "ground truth", f"error: RMSE {rmse:.4g}, white from {white:.3g}"]
    return [GridCell(make_thumbnail(image, side), caption) for image, caption in zip(images, captions, strict=True)]

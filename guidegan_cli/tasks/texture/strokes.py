"""Extracting a sketch's strokes, whatever the pen and paper. It uses torch only, so that it can be exported."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.sketch import ANALYSIS_SIZE, MAX_STROKE_WIDTH, MIN_STROKE_CONTRAST
from guidegan_cli.ops.conversion import image_to_uint8
from guidegan_cli.ops.image import compute_luma
from guidegan_cli.ops.letterbox import apply_letterbox, get_content_mask, get_letterbox
from guidegan_cli.ops.shapes import is_true_outside_export

NEIGHBOR_OFFSETS = (
    (1, 2),
    (0, 2),
    (0, 1),
    (0, 0),
    (1, 0),
    (2, 0),
    (2, 1),
    (2, 2),
)  # in a 3×3 window, counterclockwise from the east


def trace_sketch(sketch: Image.Image, side: int) -> np.ndarray:
    """Return the letterboxed stroke map, (side, side) uint8, with every stroke about one pixel wide."""
    stroke_map = compute_stroke_map(image_to_uint8(sketch), side)
    if not stroke_map.any():
        raise GuideganError("The sketch has no lines.")
    return stroke_map[0, 0].numpy()


def compute_stroke_map(sketch: Tensor, side: int) -> Tensor:
    letterbox = get_letterbox(sketch, (2 * side, 2 * side))
    levels, content_mask = compute_luma(apply_letterbox(sketch, letterbox)).round(), get_content_mask(letterbox)
    darkest, background, lightest = _compute_percentiles(levels, content_mask, (0, 50, 100))
    levels = torch.where(lightest - background > 2 * (background - darkest), 255 - levels, levels)
    # Darkness is relative to the nearby background, so that a shadow on a photographed page is not a stroke.
    width = max(3, MAX_STROKE_WIDTH * 2 * side // ANALYSIS_SIZE) | 1
    darkness = (-_apply_max_filter(-_apply_max_filter(levels, width), width) - levels) * content_mask
    (stroke_darkness,) = _compute_percentiles(darkness, darkness > MIN_STROKE_CONTRAST, (90,))
    lines = thin_strokes(darkness > 0.45 * stroke_darkness, width // 2 + 2)
    return (F.avg_pool2d(lines.float(), 2) * 4).clamp(max=2).mul(127).byte()


def _compute_percentiles(values: Tensor, mask: Tensor, percents: tuple[int, ...]) -> tuple[Tensor, ...]:
    """Return percentiles of the gray levels inside `mask`, or 256 if it is empty."""
    masked = values.where(mask, 256).flatten().long()
    cumulative_counts = torch.zeros(257, dtype=torch.long).scatter_add(0, masked, torch.ones_like(masked)).cumsum(0)
    ranks = torch.tensor(percents) * (cumulative_counts[255] - 1).clamp(min=0) // 100
    return (cumulative_counts <= ranks[:, None]).sum(1).unbind()


def _apply_max_filter(tensor: Tensor, width: int) -> Tensor:
    for kernel in ((width, 1), (1, width)):
        tensor = F.max_pool2d(tensor, kernel, 1, (kernel[0] // 2, kernel[1] // 2))
    return tensor


def _is_removable(code: int, second_pass: bool) -> bool:
    """Guo and Hall's test (1989) of a pixel whose neighbors are the bits of `code`."""
    bits = [bool(code >> (index + 4 * second_pass) % 8 & 1) for index in range(9)]
    crossings = sum(not bits[n] and (bits[n + 1] or bits[n + 2]) for n in (0, 2, 4, 6))
    neighbor_count = min(sum(bits[n] or bits[n + 1] for n in range(first, 8, 2)) for first in (0, 1))
    return crossings == 1 and neighbor_count in (2, 3) and not ((bits[1] or bits[2] or not bits[7]) and bits[0])


SURVIVAL_TABLES = torch.tensor([[not _is_removable(code, second) for code in range(256)] for second in (False, True)])


def thin_strokes(mask: Tensor, iteration_count: int) -> Tensor:
    """Erode up to `iteration_count` pixels from each side of every stroke of (1, 1, H, W), preserving connectivity."""
    height, width = mask.shape[2:]
    for _ in range(iteration_count):
        previous = mask
        for survival_table in SURVIVAL_TABLES:
            padded = F.pad(mask.int(), [1, 1, 1, 1])
            bits = (padded[..., y : y + height, x : x + width] * 2**n for n, (y, x) in enumerate(NEIGHBOR_OFFSETS))
            mask = mask & survival_table.index_select(0, sum(bits, torch.zeros((), dtype=torch.int)).flatten()).view_as(
                mask
            )
        if is_true_outside_export((mask == previous).all()):
            break
    return mask

"""The completion network's inputs. All are relative to the local disparity, which makes it scale-invariant."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.image import compress_range, compute_log_colors
from guidegan_cli.tasks.depth.completion.plane_fits import BANDWIDTHS, CELL_SIZE, compute_local_mean, fit_planes

PIXEL_CHANNELS, CELL_CHANNELS = 3, 21
CANDIDATE_COUNT = len(BANDWIDTHS) + 2
MIN_RELATIVE_CONTRAST = 0.002


class CompletionFeatures(NamedTuple):
    """Shapes are (N, C, h, w) for h × w cells, unless stated. A cell's four pixels are channels in row-major order."""

    guide: Tensor  # (N, 3, H, W)
    pixels: Tensor  # (N, PIXEL_CHANNELS, H, W)
    cells: Tensor
    candidates: Tensor  # disparities: the plane fits, then two local means
    slopes: Tensor  # (N, len(BANDWIDTHS), 2, h, w)
    roughness: Tensor  # at a narrow and a wide bandwidth. It is zero on a plane, so no texture can be copied there.
    contrast: Tensor  # the unit of disparity differences in `cells`
    measured: Tensor
    mask: Tensor


@torch.no_grad()
def compute_completion_features(disparity: Tensor, guide: Tensor) -> CompletionFeatures:
    """Take disparity in (0, 1] with holes as zeros, and a guide in [0, 255], both with even sides."""
    mask, guide = (disparity > 0).float(), compute_log_colors(guide.contiguous())
    finest, narrow, middle, wide, _ = fits = fit_planes(disparity, mask)
    reference = middle.value
    contrast = middle.roughness + 0.3 * wide.roughness + MIN_RELATIVE_CONTRAST * middle.mean
    candidates = torch.cat([*(fit.value for fit in fits), finest.mean, narrow.mean], 1)
    others = torch.cat([candidates[:, :2], candidates[:, 3:]], 1)
    roughness = torch.cat([narrow.roughness, wide.roughness], 1)
    color_change = F.avg_pool2d(guide, CELL_SIZE) - compute_local_mean(guide, mask, BANDWIDTHS[0])
    # The constants bring each map to about unit variance.
    cells = [
        compress_range(1.5 * (others - reference) / contrast),
        compress_range(torch.cat([6 * narrow.slope, 8 * middle.slope], 1) / contrast),
        (torch.cat([finest.roughness, roughness, contrast], 1) / middle.mean + 1e-3).log() / 1.5 + 2.5,
        torch.cat([finest.log_weight / 4, middle.log_weight / 3 - 0.5], 1).clamp(min=-4),
        compress_range(finest.centroid) / 1.5,
        compress_range(4 * color_change),
    ]
    measured, cell_mask = F.pixel_unshuffle(disparity, CELL_SIZE), F.pixel_unshuffle(mask, CELL_SIZE)
    residual = (measured - finest.value - compute_subpixel_changes(finest.slope)) * cell_mask
    pixels = [
        2 * cell_mask - 0.5,
        compress_range(3 * residual / contrast),
        compress_range(100 * residual / finest.mean),
    ]
    return CompletionFeatures(
        guide=guide,
        pixels=F.pixel_shuffle(torch.cat(pixels, 1), CELL_SIZE),
        cells=torch.cat(cells, 1),
        candidates=candidates,
        slopes=torch.stack([fit.slope for fit in fits], 1),
        roughness=roughness,
        contrast=contrast,
        measured=measured,
        mask=cell_mask,
    )


def compute_subpixel_changes(slope: Tensor) -> Tensor:
    """Return how a plane changes from a cell's center to its four pixels, (N, 4, h, w)."""
    x, y = (slope / 2).split(1, 1)
    return torch.cat([-x - y, x - y, y - x, x + y], 1)

"""Brush strokes: one elliptical stroke of flat color from each 4×4 cell, aligned with the image's edges.

The strokes are not learned. In small reproductions of paintings they are too fine for a generator to pick up.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.ops.shapes import is_true_outside_export

CELL_SIZE = 4
HALF_LENGTH, HALF_WIDTH = 5.4, 1.9  # in pixels
MAX_SHIFT_ALONG, MAX_SHIFT_ACROSS = 1.0, 2.3  # They hide the grid, and keep a stroke within its 3×3 cells.
BRIGHTNESS_TOLERANCE = 0.8  # A stroke avoids pixels this different from its own, which preserves eyes and masts.
MIN_EDGE_STRENGTH = 2e-3  # a squared slope, below which noise and `DEFAULT_DIRECTION` set the direction
DEFAULT_DIRECTION = torch.tensor([1.0, -0.6])[:, None, None]
DEPTH_ORDER_SHARPNESS = 2.5
OPACITY = 0.85
MIN_IMAGE_SIDE, FULL_STRENGTH_SIDE = 128, 256
UNCOVERED_WEIGHT = 0.02  # of the original pixel, which shows where no stroke reaches
NOISE_TO_COLOR = torch.tensor([[0.035, 0.02, 0], [0.035, 0, 0.012], [0.035, -0.025, -0.006]])
CELL_NOISE_CHANNELS, FLOW_NOISE_CHANNELS, COLOR_NOISE_CHANNELS = 5, 2, 3
_PIXEL_OFFSETS = torch.cartesian_prod(*[torch.arange(CELL_SIZE) - (CELL_SIZE - 1) / 2] * 2)
_CELL_OFFSETS = torch.cartesian_prod(*[CELL_SIZE * torch.arange(-1, 2)] * 2)
# (2, 9, 16, 1, 1): y and x from the center of each of nine cells to each pixel of the middle one.
OFFSETS = (_PIXEL_OFFSETS - _CELL_OFFSETS[:, None]).permute(2, 0, 1)[..., None, None].contiguous()


def compute_stroke_weights(brightness: Tensor, cell_noise: Tensor, flow_noise: Tensor) -> Tensor:
    """Return each pixel's weights for the nine strokes around it, (N, 9, 16, H / 4, W / 4), from (N, 1, H, W).

    `cell_noise` perturbs each stroke's direction, position and depth order. `flow_noise` has one value for 4×4 cells.
    """
    direction_noise, shift_noise, depth_noise = cell_noise.split([2, 2, 1], 1)
    pixels = F.pixel_unshuffle(brightness.contiguous(), CELL_SIZE)
    flow = (
        F.interpolate(flow_noise, scale_factor=4, mode="bilinear")
        + 0.5 * direction_noise
        + DEFAULT_DIRECTION.to(cell_noise.device)
    )
    # A direction is the cosine and sine of twice its angle, since a stroke is symmetric.
    direction = F.normalize(_compute_edge_directions(brightness) + MIN_EDGE_STRENGTH * flow)
    strokes = torch.cat(
        [
            pixels.mean(1, keepdim=True),
            direction,
            _compute_shifts(shift_noise, direction),
            (DEPTH_ORDER_SHARPNESS * depth_noise).exp(),
        ],
        1,
    )

    level, cosine, sine, shift_x, shift_y, priority = torch.stack(_get_neighbors(strokes), 2)[:, :, :, None].unbind(1)
    x, y = OFFSETS[1].to(cell_noise.device) - shift_x, OFFSETS[0].to(cell_noise.device) - shift_y
    curvature_along, curvature_across = HALF_LENGTH**-2, HALF_WIDTH**-2
    isotropic, anisotropic = (curvature_along + curvature_across) / 2, (curvature_along - curvature_across) / 2
    coverage = 1 - ((pixels[:, None] - level) / BRIGHTNESS_TOLERANCE).square()
    coverage -= (
        x * ((isotropic + anisotropic * cosine) * x + 2 * anisotropic * sine * y)
        + (isotropic - anisotropic * cosine) * y * y
    )
    weights = coverage.relu_().square_().mul_(priority)
    return weights * (OPACITY / (weights.sum(1, keepdim=True) + UNCOVERED_WEIGHT))


def is_too_small(images: Tensor) -> bool:
    """Return whether the strokes can be skipped, because their strength would be zero."""
    return is_true_outside_export((images.shape[2] <= MIN_IMAGE_SIDE) | (images.shape[3] <= MIN_IMAGE_SIDE))


def compute_stroke_strength(images: Tensor) -> Tensor:
    """Return a factor from 0 to 1 by the shorter side, since strokes of a fixed size would obscure a thumbnail."""
    side = torch.minimum(*(torch.full((), length, device=images.device) for length in images.shape[2:]))
    return ((side - MIN_IMAGE_SIDE) / (FULL_STRENGTH_SIDE - MIN_IMAGE_SIDE)).clamp(0, 1)


def render_strokes(images: Tensor, weights: Tensor, color_noise: Tensor) -> Tensor:
    """Render (N, 3, H, W) as strokes, each of its cell's mean color plus noise."""
    pixels = F.pixel_unshuffle(images.contiguous(), CELL_SIZE).unflatten(1, (3, -1))
    colors = pixels.mean(2) + torch.einsum("ck,nkhw->nchw", NOISE_TO_COLOR.to(color_noise.device), color_noise)
    output = pixels * (1 - weights.sum(1, keepdim=True))
    for weight, color in zip(weights.split(1, 1), _get_neighbors(colors), strict=True):
        output.addcmul_(weight, color[:, :, None])
    return F.pixel_shuffle(output.flatten(1, 2), CELL_SIZE)


def _compute_edge_directions(brightness: Tensor) -> Tensor:
    """Return the direction along the edges near each cell, times their strength, from the structure tensor."""
    padded = F.pad(F.avg_pool2d(brightness, 2), [1, 1, 1, 1], mode="replicate")
    dy, dx = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1], padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    structure = torch.cat([dy * dy - dx * dx, -2 * dy * dx], 1) / 4
    return F.avg_pool2d(F.avg_pool2d(structure, 2), 3, 1, 1)


def _compute_shifts(noise: Tensor, direction: Tensor) -> Tensor:
    (x, y), (cosine, sine) = noise.tanh().split(1, 1), direction.split(1, 1)
    reflected = torch.cat([cosine * x + sine * y, sine * x - cosine * y], 1)  # about the stroke's long axis
    return (MAX_SHIFT_ALONG + MAX_SHIFT_ACROSS) / 2 * noise.tanh() + (
        MAX_SHIFT_ALONG - MAX_SHIFT_ACROSS
    ) / 2 * reflected


def _get_neighbors(cells: Tensor) -> list[Tensor]:
    """Return the nine shifted views that hold each cell's 3×3 neighborhood, in row-major order."""
    padded, (height, width) = F.pad(cells, [1, 1, 1, 1], mode="replicate"), cells.shape[2:]
    rows = [padded.narrow(2, y, height) for y in range(3)]
    return [row.narrow(3, x, width) for row in rows for x in range(3)]

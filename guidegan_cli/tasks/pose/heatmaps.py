"""Rendering joints, (N, 18, 2) in the canvas's pixels with NaN for missing ones, as heatmaps or as a skeleton."""

import numpy as np
import torch
from PIL import Image, ImageColor, ImageDraw
from torch import Tensor

from guidegan_cli.media.skeleton import JOINT_COUNT, LIMBS, Joints

DISC_RADIUS = 4
SOFT_HEATMAP_CHANNELS = 3 * JOINT_COUNT + len(LIMBS)
HEATMAP_STRIDE = 4
HEATMAP_RADIUS = 1 / 32  # of the canvas's longer side
OFFSET_SCALE = 1 / 5  # of the canvas's longer side
LIMB_ENDPOINTS = torch.tensor(LIMBS).T.flatten()


def _get_cell_centers(canvas_size: tuple[int, int], stride: int, device: torch.device) -> list[Tensor]:
    return [torch.arange(stride / 2, length, stride, device=device) for length in canvas_size]


def _compute_squared_distances(starts: Tensor, ends: Tensor, canvas_size: tuple[int, int], stride: int) -> Tensor:
    """Return (N, K, H / stride, W / stride), from each cell's center to each of K segments."""
    columns, rows = _get_cell_centers(canvas_size, stride, starts.device)
    (x, y), (dx, dy) = (points[..., None, None].unbind(2) for points in (starts, ends - starts))
    x, y = columns - x, rows[:, None] - y
    along = ((x * dx + y * dy) / (dx.square() + dy.square() + 1e-6)).clamp_(0, 1)
    return (x - along * dx).square_() + (y - along * dy).square_()


def render_disc_heatmaps(points: Tensor, canvas_size: tuple[int, int]) -> Tensor:
    """Return the paper's heatmaps, (N, 18, H, W): ones around each joint."""
    return (_compute_squared_distances(points, points, canvas_size, 1) <= DISC_RADIUS**2).float()


def render_soft_heatmaps(points: Tensor, canvas_size: tuple[int, int]) -> Tensor:
    """Return, at a quarter of the size, a heatmap of each joint and limb, and each cell's offset to each joint.

    The offsets tell a cell that is far from every joint, such as a hat's brim, where it lies on the body.
    """
    limbs = points.index_select(1, LIMB_ENDPOINTS.to(points.device, non_blocking=True))
    starts, ends = (torch.cat([points, endpoints], 1) for endpoints in limbs.chunk(2, 1))
    side = max(canvas_size)
    distances = _compute_squared_distances(starts, ends, canvas_size, HEATMAP_STRIDE) / (HEATMAP_RADIUS * side) ** 2
    cells = torch.stack(torch.meshgrid(_get_cell_centers(canvas_size, HEATMAP_STRIDE, points.device), indexing="xy"))
    offsets = ((points[..., None, None] - cells) / (OFFSET_SCALE * side)).tanh_().flatten(1, 2)
    return torch.cat([(1 + distances / 2).square_().reciprocal_(), offsets / 4], 1).nan_to_num_(0)


def draw_skeleton(joints: Joints, size: tuple[int, int]) -> Image.Image:
    image = Image.new("RGB", size)
    draw, radius = ImageDraw.Draw(image), max(1, max(size) // 64)
    for index, limb in enumerate(LIMBS):
        color = ImageColor.getrgb(f"hsv({360 * index // len(LIMBS)}, 80%, 100%)")
        points = [(x, y) for x, y in joints[list(limb)] if not np.isnan(x)]
        if points[1:]:
            draw.line(points, color, radius)
        for point in points:
            draw.circle(point, radius, color)
    return image

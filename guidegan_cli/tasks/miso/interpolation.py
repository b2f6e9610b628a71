"""Interpolating between four styles: the supplement's grid, and a loop around its corners."""

import re

import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.errors import UsageError, check_range
from guidegan_cli.inference.options import MAX_FRAME_COUNT
from guidegan_cli.media.image_grid import GridCell, make_image_grid, make_thumbnail
from guidegan_cli.media.image_writing import MAX_ANIMATION_SIZE
from guidegan_cli.tasks.miso.predictor import MisoPredictor

CORNER_COUNT = 4  # top left, top right, bottom left, bottom right
MAX_GRID_SIDE = 16


def parse_grid_shape(grid: str | tuple[int, int]) -> tuple[int, int]:
    """Return the column and row counts of `"5x3"` or `(5, 3)`."""
    text = grid if isinstance(grid, str) else "x".join(map(str, grid))
    match = re.fullmatch(r"(\d{1,9})[x×](\d{1,9})", text.strip().lower())
    columns, rows = (int(match[1]), int(match[2])) if match else (0, 0)
    if columns * rows < 2 or max(columns, rows) > MAX_GRID_SIDE:
        raise UsageError(f"`grid` is COLUMNSxROWS, from 2x1 to {MAX_GRID_SIDE}x{MAX_GRID_SIDE}, not '{text}'.")
    return columns, rows


def interpolate_grid_styles(corners: Tensor, columns: int, rows: int) -> Tensor:
    """Return (rows × columns, style_dim) in row-major order, bilinear between the corners."""
    x, y = torch.linspace(0, 1, columns)[:, None], torch.linspace(0, 1, rows)[:, None, None]
    return corners[0].lerp(corners[1], x).lerp(corners[2].lerp(corners[3], x), y).flatten(0, 1)


def interpolate_loop_styles(corners: Tensor, frame_count: int) -> Tensor:
    """Return (frame_count, style_dim) clockwise around the grid, ending one step before the start."""
    clockwise = corners[[0, 1, 3, 2, 0]]
    position = torch.arange(frame_count) * CORNER_COUNT / frame_count
    edge = position.long()
    return clockwise[edge].lerp(clockwise[edge + 1], position.frac()[:, None])


def render_grid(predictor: MisoPredictor, image: Image.Image, columns: int, rows: int) -> Image.Image:
    """Return the grid between the predictor's four styles, with the input at its top left."""
    image = make_thumbnail(image)
    outputs = predictor.render(image, interpolate_grid_styles(predictor.styles, columns, rows))
    positions = [(0, 0), (0, columns - 1), (rows - 1, 0), (rows - 1, columns - 1)]
    # In a single row or column two corners coincide, and the earlier one is rendered.
    captions = dict(reversed(list(zip(positions, predictor.labels, strict=True))))
    cells = [[GridCell(next(outputs), captions.get((y, x), "")) for x in range(columns)] for y in range(rows)]
    return make_image_grid([[None if y else GridCell(image, "input"), *row] for y, row in enumerate(cells)])


def render_loop(predictor: MisoPredictor, image: Image.Image, frame_count: int) -> list[Image.Image]:
    check_range("frames", frame_count, 2, MAX_FRAME_COUNT)
    styles = interpolate_loop_styles(predictor.styles, frame_count)
    return list(predictor.render(make_thumbnail(image, MAX_ANIMATION_SIZE), styles))

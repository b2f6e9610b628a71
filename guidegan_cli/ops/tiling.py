"""Processing a large image in overlapping tiles, which bounds memory and keeps time linear."""

from collections.abc import Callable
from itertools import pairwise, product
from math import ceil
from typing import NamedTuple

import torch
from torch import Tensor

from guidegan_cli.ops.shapes import Size, round_up

TILE_SIZE = 1024  # including the margins
TILE_ALIGNMENT = 16  # Tile origins are multiples of this, so strided layers sample as they do on the whole image.


class Window(NamedTuple):
    rows: slice
    columns: slice

    @classmethod
    def from_size(cls, size: Size) -> "Window":
        return cls(slice(0, size[0]), slice(0, size[1]))

    def crop(self, tensor: Tensor) -> Tensor:
        """Return a view of this part of (N, C, H, W)."""
        rows, columns = self
        return tensor.narrow(2, rows.start, rows.stop - rows.start).narrow(
            3, columns.start, columns.stop - columns.start
        )


def fits_one_tile(size: Size) -> bool:
    return torch.compiler.is_exporting() or size[0] * size[1] <= TILE_SIZE**2


def apply_tiled(process: Callable[[Window], Tensor], size: Size, margin: int = 0) -> Tensor:
    """Return `process` of the whole image, (N, C, *size), given that its receptive radius is at most `margin`."""
    if fits_one_tile(size):
        return process(Window.from_size(size))
    output = None
    for (rows, output_rows), (columns, output_columns) in product(*(_split_axis(side, margin) for side in size)):
        tile = process(Window(rows, columns))
        if output is None:
            output = tile.new_empty(len(tile), *size, tile.shape[1]).permute(0, 3, 1, 2)
        interior = Window(_shift_slice(output_rows, -rows.start), _shift_slice(output_columns, -columns.start))
        Window(output_rows, output_columns).crop(output).copy_(interior.crop(tile))
    assert output is not None
    return output


def _split_axis(length: int, margin: int) -> list[tuple[slice, slice]]:
    """Return each tile's input and output extents along one axis. The tiles are of nearly equal length."""
    interior_length = max(1, length - 2 * margin)
    tile_count = ceil(interior_length / (TILE_SIZE - 2 * margin))
    stride = round_up(ceil(interior_length / tile_count), TILE_ALIGNMENT)
    boundaries = [0, *range(margin + stride, length - margin, stride), length]
    return [
        (slice(max(0, start - margin), min(length, stop + margin)), slice(start, stop))
        for start, stop in pairwise(boundaries)
    ]


def _shift_slice(span: slice, offset: int) -> slice:
    return slice(span.start + offset, span.stop + offset)

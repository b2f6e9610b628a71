"""Repeating a square patch over a larger square. It uses torch only, so that it can be exported."""

import torch
from torch import Tensor

from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.tasks.texture.config import Tiling

MIN_PERIOD, MAX_PERIOD = 0.45, 0.88  # relative to the patch's width, of which the rest overlaps the next tile


def tile_patch(patch: Tensor, origin: Tensor, side: int, tiling: Tiling) -> Tensor:
    """Return (1, 3, side, side) uint8, from a (1, 3, W, W) uint8 patch whose corner lies at `origin`, x and y."""
    offsets = torch.arange(side) - origin[:, None]
    if tiling == "mirror":
        period = torch.full((), 2 * patch.shape[2])
        offsets = (offsets + side * period) % period
        columns, rows = offsets.minimum(period - 1 - offsets)
        return hwc_to_nchw(nchw_to_hwc(patch).index_select(1, columns).index_select(0, rows))
    pixels = patch[0].float()
    column_weights = _compute_tiling_weights(pixels.permute(2, 0, 1).flatten(1), offsets[0])
    row_weights = _compute_tiling_weights(pixels.permute(1, 0, 2).flatten(1), offsets[1])
    return (row_weights @ pixels @ column_weights.T).round().byte()[None]


def find_period(lines: Tensor) -> Tensor:
    """Return the shift under which a patch's rows or columns, (W, 3W), best match themselves."""
    indices, width = torch.arange(lines.shape[0]), torch.full((), lines.shape[0])
    # Integer sums in float64 are exact, so that every runtime breaks ties alike.
    products = lines.double() @ lines.double().T
    energies = lines.double().square().sum(1)
    distances = energies[:, None] + energies - 2 * products
    shifted = indices[:, None] + indices  # the line that each line meets, under each shift
    totals = (distances.gather(1, shifted.minimum(width - 1)) * (shifted < width)).sum(0)
    is_allowed = (indices >= MIN_PERIOD * width) & (indices <= MAX_PERIOD * width)
    return (totals / (width - indices)).where(is_allowed, torch.inf).argmin().clamp(min=1)


def _compute_tiling_weights(lines: Tensor, offsets: Tensor) -> Tensor:
    """Return the (len(offsets), W) weights of the patch's lines. Where two tiles overlap, one fades into the other."""
    period, indices = find_period(lines), torch.arange(lines.shape[0])
    phases = ((offsets + len(offsets) * period) % period)[:, None]
    overlap = (lines.shape[0] - period).minimum(period)
    fade = ((phases + 1) / (overlap + 1)).clamp(max=1)
    # A steep fade keeps most of the overlap at the contrast of one tile.
    fade = fade**3 / (fade**3 + (1 - fade) ** 3)
    return fade * (indices == phases) + (1 - fade) * (indices == phases + period)

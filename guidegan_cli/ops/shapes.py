"""Size arithmetic and padding for code that runs both eagerly and under `torch.export`."""

import torch
import torch.nn.functional as F
from torch import Tensor

type Size = tuple[int, int]  # height, width


def is_true_outside_export(condition: bool | Tensor) -> bool:
    """Guard a data-dependent shortcut. An exported graph takes none, since it must be valid for every input."""
    return not torch.compiler.is_exporting() and bool(condition)


def get_spatial_size(tensor: Tensor) -> Size:
    return tensor.shape[-2], tensor.shape[-1]


def is_same_size(first: Size, second: Size) -> bool:
    return (first[0] == second[0]) & (first[1] == second[1])  # `and` would specialize symbolic sizes.


def round_up(length: int, multiple: int) -> int:
    return (length + multiple - 1) // multiple * multiple


def pad_to_multiple(tensor: Tensor, multiple: int, min_size: int = 0) -> Tensor:
    """Replicate the bottom and right edges of (N, C, H, W) until `multiple` divides sides of at least `min_size`."""
    bottom, right = (
        round_up(max(side, min_size) if min_size else side, multiple) - side for side in get_spatial_size(tensor)
    )
    if is_true_outside_export(bottom + right == 0):
        return tensor
    return F.pad(tensor, [0, right, 0, bottom], mode="replicate")


def crop_to_size(tensor: Tensor, size: Size) -> Tensor:
    """Return the top-left `size` pixels, which undoes `pad_to_multiple`."""
    return tensor.narrow(2, 0, size[0]).narrow(3, 0, size[1])

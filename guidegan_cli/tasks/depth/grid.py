"""Interpolating low-resolution maps at a guide's pixel centers. Unlike a resize, it works on any tile of the guide."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from guidegan_cli.ops.shapes import Size, round_up
from guidegan_cli.ops.tiling import Window

Taps = list[tuple[Tensor, Tensor]]  # for each tap: every pixel's sample index, and that sample's weight


class SamplingAxis:
    def __init__(self, coordinates: Tensor, sample_count: int) -> None:
        """`coordinates` are the pixels' centers, in units in which the samples are at 0, 1, 2 and so on."""
        self.coordinates, self.sample_count = coordinates, sample_count

    @cached_property
    def nearest(self) -> Tensor:
        return (self.coordinates + 0.5).long().clamp(max=self.sample_count - 1)

    @cached_property
    def linear(self) -> Taps:
        coordinates = self.coordinates.clamp(0, self.sample_count - 1)
        lower = coordinates.long()
        fraction = coordinates - lower
        return [(lower, 1 - fraction), ((lower + 1).clamp(max=self.sample_count - 1), fraction)]

    @cached_property
    def cubic(self) -> Taps:
        """Pillow's filter: the Keys kernel with a = −½, renormalized where it extends past the edge."""
        neighbors = self.coordinates.floor() + torch.arange(-1, 3, device=self.coordinates.device)[:, None]
        distances, indices = (neighbors - self.coordinates).abs(), neighbors.clamp(0, self.sample_count - 1)
        weights = torch.where(
            distances < 1,
            (1.5 * distances - 2.5) * distances**2 + 1,
            ((2.5 - distances / 2) * distances - 4) * distances + 2,
        )
        weights = weights * (neighbors == indices)
        return list(zip(indices.long().unbind(), (weights / weights.sum(0)).unbind(), strict=True))


class SamplingGrid(NamedTuple):
    y: SamplingAxis
    x: SamplingAxis

    def sample_bicubic(self, tensor: Tensor) -> Tensor:
        return _apply_taps(_apply_taps(tensor, 3, self.x.cubic), 2, self.y.cubic)

    def sample_bilinear(self, tensor: Tensor) -> Tensor:
        return _apply_taps(_apply_taps(tensor, 3, self.x.linear), 2, self.y.linear)

    def sample_nearest(self, tensor: Tensor) -> Tensor:
        return select_indices(select_indices(tensor, 3, self.x.nearest), 2, self.y.nearest)

    @classmethod
    def for_upsampling_2x(cls, size: Size, device: torch.device) -> "SamplingGrid":
        """Return the grid from 2×2 block means back to the `size` pixels that they were pooled from."""
        return cls(*(SamplingAxis(torch.arange(side, device=device) / 2 - 0.25, (side + 1) // 2) for side in size))


class TileLayout(NamedTuple):
    """A tile of the guide, and the window of the low-resolution depth that it reads."""

    size: Size  # of the whole guide
    low_res_size: Size
    window: Window
    low_res_window: Window

    @classmethod
    def from_sizes(cls, size: Size, low_res_size: Size) -> "TileLayout":
        return cls(size, low_res_size, Window.from_size(size), Window.from_size(low_res_size))

    def select_tile(self, window: Window, margin: int) -> "TileLayout":
        """Return the layout of a window, with at least `margin` more samples on each side, from a multiple of it."""
        spans = (
            slice(
                max(0, span.start * sample_count // pixel_count // margin - 1) * margin,
                min(sample_count, span.stop * sample_count // pixel_count + 1 + margin),
            )
            for span, pixel_count, sample_count in zip(window, self.size, self.low_res_size, strict=True)
        )
        return self._replace(window=window, low_res_window=Window(*spans))

    def make_grid(self, device: torch.device, multiple: int = 1, stride: int = 1) -> SamplingGrid:
        """Return the centers of the window's blocks of `stride` pixels, once it is padded to a multiple."""
        axes = []
        for pixel_count, sample_count, span, low_res_span in zip(*self, strict=True):
            blocks = torch.arange(round_up(span.stop - span.start, multiple) // stride, device=device)
            centers = ((blocks + 0.5) * stride + span.start).minimum(torch.full((), pixel_count, device=device) - 0.5)
            coordinates = centers * sample_count / pixel_count - 0.5 - low_res_span.start
            axes.append(SamplingAxis(coordinates, low_res_span.stop - low_res_span.start))
        return SamplingGrid(*axes)


def select_indices(tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
    return tensor.contiguous().index_select(axis, indices)


def _apply_taps(tensor: Tensor, axis: int, taps: Taps) -> Tensor:
    (indices, weights), *others = (
        (indices, tap_weights[:, None] if axis == 2 else tap_weights) for indices, tap_weights in taps
    )
    total = select_indices(tensor, axis, indices).mul_(weights)
    for indices, weights in others:
        total.addcmul_(select_indices(tensor, axis, indices), weights)
    return total

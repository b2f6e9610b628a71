"""The interface of MISO's generators."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Self

from torch import Tensor, nn

from guidegan_cli.nn.noise import Origin


class StyleGenerator[Content](nn.Module, ABC):
    """A generator in two stages, so that the work which no style affects is done once for each image.

    Attributes:
        size_multiple: The number that must divide both sides of the input.
        receptive_radius: The distance in pixels beyond which nothing has a visible effect, given fixed statistics.
            It is None for a generator that cannot be tiled.
        bytes_per_pixel: The memory that a forward pass of such a generator takes.
        synthesizes_pixels: Whether an output's fine detail is new, and not the input's own in other colors.
    """

    size_multiple: int
    receptive_radius: int | None = None
    synthesizes_pixels = False
    bytes_per_pixel: float

    @abstractmethod
    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> Content:
        """Return the style-independent content of (N, 3, H, W) images in [-1, 1]."""

    @abstractmethod
    def decode(self, content: Content, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        """Return (N, 3, H, W), nominally in [-1, 1], from (N, style_dim) styles and the content of N images or one."""

    @abstractmethod
    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        """Return a copy that normalizes every image by the statistics of `images`, instead of by its own."""

    def forward(self, images: Tensor, styles: Tensor) -> Tensor:
        return self.decode(self.encode(images), styles).float()

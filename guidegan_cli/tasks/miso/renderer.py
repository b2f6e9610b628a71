"""Running a generator on an image of any size. All images are (1, 3, H, W) uint8, on the CPU."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from guidegan_cli.devices import check_untiled_size
from guidegan_cli.media.letterbox import rescale_length
from guidegan_cli.ops.conversion import denormalize_to_uint8, normalize_uint8
from guidegan_cli.ops.image import resize_uint8
from guidegan_cli.ops.shapes import Size, crop_to_size, get_spatial_size, pad_to_multiple
from guidegan_cli.ops.tiling import TILE_ALIGNMENT, Window, apply_tiled, fits_one_tile
from guidegan_cli.tasks.miso.config import MisoNetworkConfig
from guidegan_cli.tasks.miso.networks.base import StyleGenerator
from guidegan_cli.tasks.miso.upsampling import GuidedFilterUpsampler

PIXELS_PER_BATCH = 300_000  # A larger batch of styles would not fit in the processor's cache.
MAX_ASPECT_RATIO = 16  # A more elongated image is processed at a smaller scale, which bounds the work.


@dataclass(frozen=True)
class StyleRenderer:
    generator: StyleGenerator[Any]
    config: MisoNetworkConfig
    detail: float = 1
    has_fixed_statistics: bool = False

    @property
    def device(self) -> torch.device:
        return next(self.generator.parameters()).device

    def get_working_size(self, size: Size) -> Size:
        """Return the size at which the generator sees an image, which is near the scales of its training."""
        min_side, (height, width) = self.config.size, size
        working_side = min(max(min(height, width), min_side), round(min_side * self.config.max_scale * self.detail))
        input_side = max(min(height, width), max(height, width) // MAX_ASPECT_RATIO)
        return rescale_length(height, working_side, input_side), rescale_length(width, working_side, input_side)

    @torch.no_grad()
    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> "StyleRenderer":
        """Return a renderer that normalizes every image by the statistics of `images`, so video does not flicker."""
        strips = (strip for image in images for strip in self._iter_strips(self._resize_and_pad(image)[1]))
        return replace(
            self,
            generator=self.generator.with_fixed_statistics(strips, style.to(self.device)),
            has_fixed_statistics=True,
        )

    @torch.no_grad()
    def render(self, image: Tensor, styles: Tensor) -> Iterator[Tensor]:
        """Yield the image in each of (N, style_dim) styles, at its own size."""
        resized, padded = self._resize_and_pad(image)
        upsample: Callable[[Tensor], Tensor]
        if self.generator.synthesizes_pixels:  # The input's detail would show as patches of photograph in the paint.
            upsample = partial(resize_uint8, size=get_spatial_size(image))
        else:
            upsample = GuidedFilterUpsampler(image, resized)
        for output in self._generate(padded, styles.to(self.device)):
            yield upsample(crop_to_size(output, get_spatial_size(resized)).cpu())

    def _resize_and_pad(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the image at its working size, without and with padding."""
        size, multiple = self.get_working_size(get_spatial_size(image)), self.generator.size_multiple
        if not self.generator.receptive_radius:
            check_untiled_size(size, self.generator.bytes_per_pixel, self.device, "Lower `detail`")
        resized = resize_uint8(image, size)
        # Instance norm needs more than one pixel at the coarsest level.
        return resized, pad_to_multiple(resized, multiple, min_size=2 * multiple)

    def _is_tiled(self, padded: Tensor) -> bool:
        return bool(self.generator.receptive_radius) and not fits_one_tile(get_spatial_size(padded))

    def _iter_strips(self, padded: Tensor) -> Iterator[Tensor]:
        strips = padded.split(4 * TILE_ALIGNMENT, 2) if self._is_tiled(padded) else [padded]
        return (normalize_uint8(strip.to(self.device)) for strip in strips)

    def _generate(self, padded: Tensor, styles: Tensor) -> Iterator[Tensor]:
        generator = self.generator
        if self._is_tiled(padded):
            generator = (
                generator
                if self.has_fixed_statistics
                else generator.with_fixed_statistics(self._iter_strips(padded), styles)
            )
            for style in styles.split(1):
                yield apply_tiled(
                    partial(_generate_tile, generator, padded, style),
                    get_spatial_size(padded),
                    generator.receptive_radius or 0,
                )
            return
        content = generator.encode(next(self._iter_strips(padded)))
        batch_size = max(1, PIXELS_PER_BATCH // padded[0, 0].numel()) if len(styles) > 1 else 1
        for batch in styles.split(batch_size):
            yield from denormalize_to_uint8(generator.decode(content, batch)).split(1)


def _generate_tile(generator: StyleGenerator[Any], padded: Tensor, style: Tensor, window: Window) -> Tensor:
    """Each style encodes its tiles again, since a large image's content would take a gigabyte."""
    origin = window.rows.start, window.columns.start
    content = generator.encode(normalize_uint8(window.crop(padded).to(style.device)), origin)
    return denormalize_to_uint8(generator.decode(content, style, origin))

"""What `guidegan_cli.load` returns for a depth model."""

from typing import TypedDict, Unpack

import numpy as np

from guidegan_cli.inference.translator import Translator
from guidegan_cli.media.sources import Source
from guidegan_cli.tasks.depth.model import DepthModel
from guidegan_cli.tasks.depth.options import Protocol, Quality


class DepthKeywords(TypedDict, total=False):
    guide: Source
    protocol: Protocol | None
    quality: Quality | None
    invalid: float | None
    relative: bool | None
    keep_holes: bool | None
    max_hole_size: int | None
    confidence: Source | None
    denoise: bool | None
    stretch: bool | None
    uncertainty: bool | None


class DepthTranslator(Translator[DepthModel, np.ndarray]):
    def translate(self, image: Source, **options: Unpack[DepthKeywords]) -> list[np.ndarray]:  # type: ignore[override]
        """Return one (H, W) array of the guide's size, in the input's unit and type, then any `uncertainty`.

        Args:
            image: The depth map, (h, w), in any of the forms that `Translator` lists, or a masked array.
            guide: A photo of the same view, from 1 to 32 times as large.
            protocol: How a benchmark downsampled the depth. The default is a sensor's point samples.
            quality: "best" averages four flipped passes.
            invalid: The value that marks holes. The default for 16-bit depth is the type's maximum.
            relative: Whether zero and negative values are valid.
            keep_holes: Whether to leave holes unfilled.
            max_hole_size: The width, in the guide's pixels, above which a hole is left unfilled.
            confidence: The sensor's confidence map, (h, w). Depth with a confidence of zero is a hole.
            denoise: Whether to correct the measured values too.
            stretch: Whether the depth shows the whole guide at another aspect ratio.
            uncertainty: Whether to also return each pixel's typical absolute error, as float32.

        Example:
            >>> (depth,) = guidegan_cli.load("depth").translate("depth.png", guide="photo.jpg")
        """
        return super().translate(image, **options)

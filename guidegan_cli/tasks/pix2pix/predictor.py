"""Applying a pix2pix model to images of any size and bit depth."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from PIL import Image

from guidegan_cli.config.domains import get_domain_index
from guidegan_cli.devices import disable_tf32
from guidegan_cli.errors import GuideganError, UsageError
from guidegan_cli.inference.predictor import VideoPredictor
from guidegan_cli.media.rasters import RASTER_HANDLER, Raster, split_alpha
from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.tasks.pix2pix.config import PixelFormat
from guidegan_cli.tasks.pix2pix.model import Pix2PixModel
from guidegan_cli.tasks.pix2pix.options import Pix2PixOptions
from guidegan_cli.tasks.pix2pix.pixel_formats import (
    WHITE_LEVELS,
    adapt_pixel_format,
    flatten_raster,
    is_full_range,
)


class Pix2PixPredictor(VideoPredictor[Pix2PixModel, Pix2PixOptions, Raster]):
    input_handler = RASTER_HANDLER

    def __init__(self, model: Pix2PixModel, options: Pix2PixOptions) -> None:
        super().__init__(model, options)
        spec = model.spec
        self.target = spec.domains[spec.to]
        if options.to is not None and get_domain_index(spec.domains, options.to) != spec.to:
            raise UsageError(f"This model translates only to '{self.target}'. Train another for '{options.to}'.")
        if spec.output_format.dtype == "float32":
            self.input_handler = replace(RASTER_HANDLER, get_output_suffix=lambda _: ".tif")

    def predict(self, image: Raster, /, *guides: object) -> Iterator[Raster]:
        """Yield an 8-bit Pillow image, or an array of 16-bit or floating-point values."""
        spec, (colors, alpha) = self.model.spec, split_alpha(image)
        # An edit leaves objects in place, so the input's transparency still applies. A synthesis fills it.
        alpha = alpha if spec.objective == "regression" else None
        output = self.generate(flatten_raster(image) if alpha is None else colors)
        if alpha is not None:
            scale = np.float32(WHITE_LEVELS[output.dtype.name] / WHITE_LEVELS[alpha.dtype.name])
            alpha = alpha * scale if output.dtype.kind == "f" else np.rint(alpha * scale)
            output = np.dstack([output.repeat(3 // output.shape[2], 2), alpha.astype(output.dtype)])
        output = output[..., 0] if output.shape[2] == 1 else output
        yield Image.fromarray(output) if output.dtype == np.uint8 else output

    def generate(self, colors: np.ndarray, output_format: PixelFormat | None = None) -> np.ndarray:
        """Map (H, W, 1 or 3) to (H, W, C). By default, a 16-bit input to an 8-bit model stays 16-bit."""
        spec, dtype = self.model.spec, colors.dtype.name
        input_format = adapt_pixel_format(spec.input_format, dtype)
        if input_format != spec.input_format and not 0 <= colors.min() <= colors.max() <= WHITE_LEVELS[dtype]:
            raise GuideganError(f"{dtype} pixels must be from 0 to 1, not {colors.min():g} to {colors.max():g}.")
        if output_format is None:
            is_deeper = dtype == "uint16" and spec.input_format.dtype == spec.output_format.dtype == "uint8"
            output_format = adapt_pixel_format(spec.output_format, dtype) if is_deeper else spec.output_format
        with disable_tf32():
            return nchw_to_hwc(self.model.generate(hwc_to_nchw(colors), input_format, output_format)).numpy()

    def calibrate_shot(self, index: int, frames: Iterable[Image.Image]) -> Callable[[Image.Image], Image.Image]:
        if not is_full_range(self.model.spec.output_format):
            raise GuideganError("A video cannot hold this model's measurements. Give a directory of frames.")
        output_format = adapt_pixel_format(self.model.spec.output_format, "uint8")

        def translate_frame(frame: Image.Image) -> Image.Image:
            output = self.generate(flatten_raster(frame), output_format)
            image = Image.fromarray(output.repeat(3 // output.shape[2], 2))
            if frame.mode == "RGBA":
                image.putalpha(frame.getchannel("A"))
            return image

        return translate_frame

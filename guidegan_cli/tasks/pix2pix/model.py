"""A pix2pix model."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.nn.model import Model
from guidegan_cli.ops.shapes import crop_to_size, get_spatial_size, pad_to_multiple
from guidegan_cli.ops.tiling import Window, apply_tiled
from guidegan_cli.tasks.pix2pix.config import Pix2PixModelSpec, PixelFormat
from guidegan_cli.tasks.pix2pix.fast_generator import FastPairGenerator
from guidegan_cli.tasks.pix2pix.paper_generator import PaperPairGenerator
from guidegan_cli.tasks.pix2pix.pixel_formats import decode_pixels, encode_pixels


class Pix2PixModel(Model[Pix2PixModelSpec]):
    task = "pix2pix"
    spec_class = Pix2PixModelSpec
    network: FastPairGenerator | PaperPairGenerator

    def __init__(self, spec: Pix2PixModelSpec) -> None:
        super().__init__(spec)
        channels = spec.input_format.channels, spec.output_format.channels
        if spec.arch == "fast":
            self.network = FastPairGenerator(*channels, spec.network.width, has_noise=spec.objective == "adversarial")
        else:
            self.network = PaperPairGenerator(*channels, spec.network.width)

    def describe(self) -> dict[str, Any]:
        return self.spec.model_dump() | {"to": self.spec.domains[self.spec.to]}

    @torch.no_grad()
    def generate(self, pixels: Tensor, input_format: PixelFormat, output_format: PixelFormat) -> Tensor:
        """Map stored values, (1, C, H, W) on the CPU, to stored values of the same size."""
        network, size, dtype = self.network, get_spatial_size(pixels), getattr(torch, output_format.dtype)

        def encode(tile: Tensor) -> Tensor:
            return encode_pixels(tile.float().to(self.device), input_format).contiguous(
                memory_format=torch.channels_last
            )

        if isinstance(network, PaperPairGenerator):
            output = network(F.interpolate(encode(pixels), self.spec.network.size, mode="bicubic", antialias=True))
            output = F.interpolate(output, size, mode="bicubic", antialias=True)
            return decode_pixels(output, output_format).cpu().to(dtype)

        def generate_tile(window: Window) -> Tensor:
            tile = encode(window.crop(pixels))
            output = network(pad_to_multiple(tile, network.size_multiple), (window.rows.start, window.columns.start))
            return decode_pixels(crop_to_size(output, get_spatial_size(tile)), output_format).cpu().to(dtype)

        return apply_tiled(generate_tile, size, network.receptive_radius)

"""A texture model's graph, for one patch at a given position."""

from typing import cast

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from guidegan_cli.exporting.spec import ExportSpec, NamedArrays, load_sample_photo
from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.ops.letterbox import get_letterbox, remove_letterbox
from guidegan_cli.ops.shapes import Size
from guidegan_cli.tasks.texture.architectures import PatchMaps
from guidegan_cli.tasks.texture.model import TextureModel
from guidegan_cli.tasks.texture.options import PatchPlacement, TextureOptions
from guidegan_cli.tasks.texture.patches import resize_to_patch
from guidegan_cli.tasks.texture.predictor import TexturePredictor
from guidegan_cli.tasks.texture.strokes import compute_stroke_map
from guidegan_cli.tasks.texture.tiling import tile_patch


def get_export_specs(model: TextureModel) -> list[ExportSpec]:
    side = model.spec.network.size

    def generate(image: Tensor, patch: Tensor, at: Tensor) -> Tensor:
        letterbox = get_letterbox(hwc_to_nchw(image), (side, side))
        patch_size = (at[2] * letterbox.scale).round().clamp(1, side)
        center = torch.stack(letterbox.map_point(at[0], at[1])).clamp(0, side - 1)
        origin, width = (center - patch_size / 2 + 0.5).floor().long(), cast(int, patch_size.long().item())
        torch._check(width >= 1)
        pixels, offsets = resize_to_patch(hwc_to_nchw(patch), width), torch.arange(side) - origin[:, None]
        in_columns, in_rows = (offsets >= 0) & (offsets < patch_size)
        means = pixels.float().mean((2, 3), keepdim=True).expand(-1, -1, side, side)
        pattern = tile_patch(pixels, origin, side, model.spec.network.tiling)
        patch_maps = PatchMaps(pattern, means, hwc_to_nchw(in_rows[:, None] & in_columns))
        output = model.generate(compute_stroke_map(hwc_to_nchw(image), side), patch_maps)
        return nchw_to_hwc(remove_letterbox(output, letterbox))

    def translate(image: np.ndarray, patch: np.ndarray, at: np.ndarray) -> Image.Image:
        predictor = TexturePredictor(model, TextureOptions(at=(PatchPlacement(*at.tolist()),)), max_side=side)
        return next(predictor.predict(Image.fromarray(image), Image.fromarray(patch)))

    axes = {"image": ("height", "width"), "patch": ("patch_height", "patch_width")}
    return [ExportSpec(function=generate, dynamic_axes=axes, make_inputs=_make_inputs, compute_expected=translate)]


def _make_inputs(size: Size) -> NamedArrays:
    height, width = size
    sketch = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(sketch).ellipse([width / 8, height / 6, width * 0.9, height * 0.8], None, "black", 1 + width // 100)
    at = np.array([0.45 * width, 0.55 * height, 0.23 * width], np.float32)
    return {"image": np.array(sketch), "patch": load_sample_photo((height // 3, width // 5), 1), "at": at}

"""Texturing a sketch with patches."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
from PIL import Image

from guidegan_cli.errors import GuideganError, UsageError
from guidegan_cli.inference.predictor import Predictor
from guidegan_cli.media.handlers import GUIDE_IMAGE_HANDLER, IMAGE_HANDLER
from guidegan_cli.media.letterbox import Letterbox
from guidegan_cli.media.sketch import is_line_drawing
from guidegan_cli.media.sources import get_source_name
from guidegan_cli.ops.conversion import uint8_to_image
from guidegan_cli.ops.letterbox import remove_letterbox
from guidegan_cli.tasks.texture.model import TextureModel
from guidegan_cli.tasks.texture.options import PatchPlacement, TextureOptions
from guidegan_cli.tasks.texture.patches import Patch, Square, find_interior_square
from guidegan_cli.tasks.texture.strokes import trace_sketch

MAX_PATTERN_SIDE = 1024


class TexturePredictor(Predictor[TextureModel, TextureOptions, Image.Image]):
    """With several placements, all patches go into one output. Otherwise each patch gets its own.

    Periodic patterns are rendered at the sketch's own resolution, up to `max_side` pixels.
    """

    input_handler, guide_handler = IMAGE_HANDLER, replace(GUIDE_IMAGE_HANDLER, allows_multiple=True)

    def __init__(self, model: TextureModel, options: TextureOptions, max_side: int = MAX_PATTERN_SIDE) -> None:
        super().__init__(model, options)
        network = model.spec.network
        self.max_scale = max(1, max_side // network.size) if network.tiling == "periodic" else 1
        self.labels = [get_source_name(guide, "patch") for guide in options.guide]
        if (placement_count := len(options.at)) > 1:
            if (patch_count := len(options.guide)) not in (1, placement_count):
                counts = f"{patch_count} patches and {placement_count} placements"
                raise UsageError(f"There are {counts}. Give one `at` for each `guide`.")
            self.labels = self.labels[:1]

    def predict(self, sketch: Image.Image, /, *guides: Image.Image) -> Iterator[Image.Image]:
        side = self.model.spec.network.size
        scale = min(self.max_scale, ceil(max(sketch.size) / side))
        letterbox, stroke_map = Letterbox(sketch.size, (scale * side, scale * side)), trace_sketch(sketch, side)
        if not is_line_drawing(sketch):
            raise GuideganError("This looks like a photo, not a line drawing. The patch belongs in `guide`.")
        squares = [_place_square(at, letterbox) for at in self.options.at]
        squares = squares or [Square(*(scale * length for length in find_interior_square(stroke_map)))]
        groups = [guides * (len(squares) // len(guides))] if len(squares) > 1 else [(guide,) for guide in guides]
        for group in groups:
            output = self.model.generate_from_patches(stroke_map, list(map(Patch.from_image, group, squares)), scale)
            yield uint8_to_image(remove_letterbox(output, letterbox))


def _place_square(placement: PatchPlacement, letterbox: Letterbox) -> Square:
    (x, y, size), (width, height) = placement, letterbox.image_size
    if x > width or y > height or size > max(width, height):
        raise GuideganError(f"`at` {x:g},{y:g},{size:g} does not fit this {width}×{height} sketch.")
    center_x, center_y = np.clip(letterbox.map_point(x, y), 0, np.subtract(letterbox.canvas_size, 1))
    return Square.from_center(center_x, center_y, size * letterbox.scale)

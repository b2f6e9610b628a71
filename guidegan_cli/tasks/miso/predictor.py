"""Translating images and video frames with a MISO model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from guidegan_cli.data.stream_sample import StreamSample
from guidegan_cli.inference.predictor import VideoPredictor
from guidegan_cli.media.handlers import IMAGE_HANDLER
from guidegan_cli.media.images import composite_on_white
from guidegan_cli.media.sources import get_source_name
from guidegan_cli.ops.conversion import image_to_uint8, uint8_to_image
from guidegan_cli.tasks.miso.blending import blend_with_input
from guidegan_cli.tasks.miso.luminance import LumaMapping
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.options import MisoOptions
from guidegan_cli.tasks.miso.references import average_styles, read_reference_style
from guidegan_cli.tasks.miso.renderer import StyleRenderer
from guidegan_cli.tasks.miso.style_record import StyleRecorder

FADE_LEVEL = 32  # A frame whose brightest region is darker than this, of 255, is part of a fade to black.
FADE_BLOCK_SIZE = 4  # Averaging such blocks removes codec noise.
CODEC_NOISE_LEVEL = 2  # the 8-bit value that a black frame may have after lossy coding
MAX_LUMA_FRAME_COUNT = 6  # of a shot, which are translated twice to fit its `LumaMapping`


class MisoPredictor(VideoPredictor[MisoModel, MisoOptions, Image.Image]):
    """Gives one output for each of `styles`, (N, style_dim): the references' first, and then random ones."""

    input_handler = IMAGE_HANDLER

    def __init__(self, model: MisoModel, options: MisoOptions) -> None:
        super().__init__(model, options)
        self.domain = model.get_target_index(options.to)
        self.target = model.spec.domains[self.domain]
        self.renderer = StyleRenderer(model.get_inference_generator(self.domain), model.spec.network, options.detail)
        self.recorder = StyleRecorder.from_model(model, self.domain)
        self.styles = model.sample_styles(self.domain, max(options.style_count, len(options.style)), options.seed)
        self.labels = [f"style {index + 1}" for index in range(len(self.styles))]
        for index, reference in enumerate(options.style):
            self.styles[index] = read_reference_style(model, self.recorder, reference)
            self.labels[index] = get_source_name(reference, "reference")
        if options.style_weights:
            self.styles, self.labels = average_styles(self.styles, options.style_weights), ["blend"]

    def describe(self) -> dict[str, Any]:
        return {"seed": self.options.seed, "codes": self.styles.tolist()}

    def predict(self, image: Image.Image, /, *guides: Any) -> Iterator[Image.Image]:
        for output, code in zip(self.render(image, self.styles), self.styles, strict=True):
            self.recorder.write_code(output, code)
            yield output

    def render(
        self,
        image: Image.Image,
        styles: Tensor,
        renderer: StyleRenderer | None = None,
        luma_mapping: LumaMapping | None = None,
    ) -> Iterator[Image.Image]:
        """Yield the image in each of (N, style_dim) styles, at its own size and with its own transparency.

        A video passes its shot's `renderer` and `luma_mapping`. By default, each output has its own statistics.
        """
        # A sketch's transparent background is paper, which the output replaces.
        keeps_alpha = image.mode == "RGBA" and not self.model.is_line_art(1 - self.domain)
        image = image if keeps_alpha else composite_on_white(image)
        for output in _generate_images(renderer or self.renderer, image, styles):
            mapping = (luma_mapping or LumaMapping.from_pairs([(image, output)])) if self.options.keep_colors else None
            blend_with_input(output, image, self.options.strength, mapping)
            if keeps_alpha:
                output.putalpha(image.getchannel("A"))
            yield output

    def calibrate_shot(self, index: int, frames: Iterable[Image.Image]) -> Callable[[Image.Image], Image.Image]:
        style = self.styles[index : index + 1]
        sample = StreamSample[Image.Image](MAX_LUMA_FRAME_COUNT)
        if self.options.keep_colors:
            frames = sample.collect(frames, lambda frame: _get_fade_opacity(frame) >= 1)
        renderer = self.renderer.with_fixed_statistics(map(image_to_uint8, frames), style)
        if self.options.keep_colors:
            deque(frames, maxlen=0)  # fills `sample`, if the generator has no statistics and read no frame
        # One mapping for the whole shot: fitting each frame would change a static region when another one moves.
        luma_mapping = LumaMapping.from_pairs(
            (frame, next(_generate_images(renderer, frame, style))) for frame in sample.items
        )

        def translate_frame(frame: Image.Image) -> Image.Image:
            output = next(self.render(frame, style, renderer, luma_mapping))
            # The generator normalizes its input's brightness away, so a fade is applied to the output instead.
            opacity = _get_fade_opacity(frame)
            return Image.blend(frame.convert(output.mode), output, opacity) if opacity < 1 else output

        return translate_frame


def _generate_images(renderer: StyleRenderer, image: Image.Image, styles: Tensor) -> Iterator[Image.Image]:
    return map(uint8_to_image, renderer.render(image_to_uint8(image), styles))


def _get_fade_opacity(frame: Image.Image) -> float:
    """Return 0 for a black frame, and at least 1 for a frame that is not part of a fade."""
    peak = int(np.asarray(composite_on_white(frame).reduce(FADE_BLOCK_SIZE)).max())
    return max(peak - CODEC_NOISE_LEVEL, 0) / FADE_LEVEL

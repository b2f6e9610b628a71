"""The fixed steps that a model's spec can add to the `fast` generator at inference.

Training does not see them, since the generator would learn to undo them.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.nn.layers import downsample_2x, upsample_2x
from guidegan_cli.nn.noise import NoiseSource, Origin, compute_noise_pattern
from guidegan_cli.tasks.miso import stroke_renderer
from guidegan_cli.tasks.miso.config import MisoNetworkConfig
from guidegan_cli.tasks.miso.networks.base import StyleGenerator
from guidegan_cli.tasks.miso.networks.fast_generator import FastContent, FastGenerator

SHADOW_THRESHOLD = -0.2  # the brightness, in [-1, 1], below which the input increasingly counts as shadow
ALLOWED_SHADOW_LIFT = 0.4  # Paintings contain no black, so any style may brighten a shadow by this much.


class PostprocessContent(NamedTuple):
    encoded: FastContent
    input_colors: Tensor | None  # (N, 3, H / 4, W / 4)
    stroke_weights: Tensor | None  # from `compute_stroke_weights`


class PostprocessedGenerator(StyleGenerator[PostprocessContent]):
    """Runs a `FastGenerator`'s stages with bottleneck smoothing, color correction and brush strokes between them."""

    size_multiple, receptive_radius = FastGenerator.size_multiple, FastGenerator.receptive_radius

    def __init__(self, generator: FastGenerator, config: MisoNetworkConfig, has_strokes: bool) -> None:
        super().__init__()
        self.generator, self.config, self.has_strokes = generator, config, has_strokes

    def with_fixed_statistics(self, images: Iterable[Tensor], style: Tensor) -> Self:
        return type(self)(self.generator.with_fixed_statistics(images, style), self.config, self.has_strokes)

    def encode(self, images: Tensor, origin: Origin = (0, 0)) -> PostprocessContent:
        normalized = self.generator.normalize(images)
        encoded, input_colors, stroke_weights = self.generator.encode_normalized(normalized), None, None
        if self.config.input_color_weight or self.config.shadow_preservation:
            input_colors = downsample_2x(F.avg_pool2d(images, 2))
        if self.has_strokes and not stroke_renderer.is_too_small(images):
            # All styles share the strokes' geometry, so that it is computed once.
            noise = NoiseSource(compute_noise_pattern(images.new_zeros(1, 1)), origin)
            cell_noise = noise.sample_like(encoded.levels[1], 1, 0, stroke_renderer.CELL_NOISE_CHANNELS)
            flow_noise = noise.sample_like(encoded.levels[3], 3, 5, stroke_renderer.FLOW_NOISE_CHANNELS)
            stroke_weights = stroke_renderer.compute_stroke_weights(normalized[:, :1], cell_noise, flow_noise)
            stroke_weights = stroke_weights * stroke_renderer.compute_stroke_strength(images)
        return PostprocessContent(encoded, input_colors, stroke_weights)

    def decode(self, content: PostprocessContent, styles: Tensor, origin: Origin = (0, 0)) -> Tensor:
        generator, (encoded, input_colors, stroke_weights) = self.generator, content
        embedding, noise = generator.embed_styles(styles, origin)
        bottleneck = generator.run_bottleneck(encoded, embedding, noise)
        if self.config.smooth_bottleneck:  # The 1/16 features repeat vertical edges every 32 to 64 pixels.
            bottleneck = apply_low_pass(bottleneck)
        low_frequency, high_frequency = generator.run_decoder(encoded, bottleneck, embedding, noise)
        if input_colors is not None:
            correction = compute_color_correction(downsample_2x(low_frequency), input_colors, self.config)
            low_frequency = low_frequency.add_(upsample_2x(correction))
        images = upsample_2x(low_frequency).add_(high_frequency)
        if stroke_weights is None:
            return images
        cells = encoded.colors.expand(len(styles), -1, -1, -1)
        color_noise = noise.sample_like(cells, 1, 5, stroke_renderer.COLOR_NOISE_CHANNELS)
        return stroke_renderer.render_strokes(images, stroke_weights, color_noise)


def compute_color_correction(colors: Tensor, input_colors: Tensor, config: MisoNetworkConfig) -> Tensor:
    """Return what to add to an output's low-frequency colors, (N, 3, H, W), given the input's."""
    brightness, weight = input_colors.mean(1, keepdim=True), config.input_color_weight
    darkness = (SHADOW_THRESHOLD - brightness).relu() / (SHADOW_THRESHOLD + 1)
    excess_lift = (colors.mean(1, keepdim=True) - brightness - ALLOWED_SHADOW_LIFT).relu()
    # Every channel is darkened equally, so a shadow keeps the style's hue.
    return weight * (input_colors - colors) - config.shadow_preservation * (1 - weight) * darkness * excess_lift


def apply_low_pass(features: Tensor) -> Tensor:
    """Apply a 4×4 box filter twice, which removes nearly all of any wave with a period of up to five pixels."""
    return F.avg_pool2d(F.avg_pool2d(F.pad(features, [3, 3, 3, 3], mode="replicate"), 4, 1), 4, 1)

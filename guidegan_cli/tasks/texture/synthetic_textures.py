"""Synthetic fabrics, and photos covered in them. Real photos alone teach a network to keep only a patch's color."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from guidegan_cli.data.procedural import sample_log_uniform
from guidegan_cli.tasks.texture.config import Tiling
from guidegan_cli.tasks.texture.patches import Patch, compute_region_labels

SAME_MATERIAL_DISTANCE = 0.22  # the color distance, with white as 1, within which a pixel takes the patch's fabric
HIGHLIGHT_LEVEL = 130  # gray level
# Gray levels added to both sides of a ratio of brightness, so that noise in black leather stays small.
BRIGHTNESS_OFFSET = 40


def _sample_noise(width: int, rng: Generator) -> np.ndarray:
    cells = np.clip(np.rint(width / sample_log_uniform(rng, 1, width / 4) * rng.uniform(0.6, 1.4, 2)), 2, width).astype(
        int
    )
    coarse = Image.fromarray(rng.standard_normal(tuple(cells), np.float32))
    return np.asarray(coarse.resize((width, width), Image.Resampling.BICUBIC))


def _sample_wave(width: int, angle: float, period: float, rng: Generator) -> np.ndarray:
    y, x = np.ogrid[:width, :width]
    return np.sin((x * np.cos(angle) + y * np.sin(angle)) * (2 * np.pi / period) + rng.uniform(0, 7))


def _sample_pattern(width: int, rng: Generator) -> np.ndarray:
    """Return one color's coverage, (width, width) in [0, 1]: stripes, checks, dots, lattice or blots."""
    angle = rng.choice([0, np.pi / 2, np.pi / 4, rng.uniform(0, np.pi)])
    period = sample_log_uniform(rng, 2.5, max(3, width * 0.8))
    along, across = (_sample_wave(width, angle + rotation, period, rng) for rotation in (0, np.pi / 2))
    shapes = [along, along * across, along + across - 0.7, np.maximum(along, across) - 0.7]
    field = shapes[kind] if (kind := rng.integers(8)) < len(shapes) else _sample_noise(width, rng)
    return np.clip(0.5 + (field + rng.uniform(-0.6, 0.3)) * sample_log_uniform(rng, 0.3, 4), 0, 1)


def generate_fabric(width: int, rng: Generator) -> np.ndarray:
    """Return a fabric, (width, width, 3) uint8."""

    def sample_color() -> np.ndarray:
        return rng.random() + (rng.random(3) - 0.5) * rng.uniform(0, 1.4)

    fabric = np.broadcast_to(sample_color().clip(0, 1), (width, width, 3))
    for _ in range(rng.choice(4, p=[0.1, 0.4, 0.3, 0.2])):
        fabric = (
            fabric
            + (sample_color().clip(0, 1) - fabric)
            * (_sample_pattern(width, rng) * rng.uniform(0.2, 1.4)).clip(0, 1)[..., None]
        )
    fabric = fabric + sample_log_uniform(rng, 0.002, 0.08) * _sample_noise(width, rng)[..., None]
    return np.rint(255 * fabric.clip(0, 1)).astype(np.uint8)


def apply_fabrics(
    photo: np.ndarray, mask: np.ndarray, stroke_map: np.ndarray, patches: Sequence[Patch], tiling: Tiling
) -> np.ndarray:
    """Return the photo, with its own shading, and with each patch's fabric in place of the material under it."""
    region_labels, side = compute_region_labels(stroke_map, patches), len(stroke_map)
    output = pixels = photo.astype(np.float32)
    brightness = pixels @ np.full(3, 1 / 3, np.float32) + BRIGHTNESS_OFFSET
    hues = (pixels + BRIGHTNESS_OFFSET) / brightness[..., None]
    solid = ndimage.uniform_filter(ndimage.minimum_filter(mask, 3).astype(np.float32), 2)
    for index, patch in enumerate(patches):
        window = patch.square.window
        shading = brightness / np.median(brightness[window])
        distance = (
            np.abs(hues - np.median(hues[window], (0, 1))) @ np.ones(3, np.float32) / 3 + np.abs(np.log(shading)) / 4
        )
        weight = (2 - distance / (0.75 * SAME_MATERIAL_DISTANCE)).clip(0, 1) * solid * (region_labels == index)
        fabric = patch.tile(side, tiling) + np.float32(BRIGHTNESS_OFFSET)
        shaded_fabric = fabric * shading[..., None] ** 0.7 - BRIGHTNESS_OFFSET
        output = output + weight[..., None] * (shaded_fabric - output)
    return np.rint(output.clip(0, 255)).astype(np.uint8)


def shade_seams(photo: np.ndarray, mask: np.ndarray, stroke_map: np.ndarray, strength: float) -> np.ndarray:
    """Shade the lines inside an object. Real seams are light as often as dark, so L1 alone would draw none."""
    seams = stroke_map * ndimage.minimum_filter(mask, 3)
    where = seams > 0
    colors = photo[where].astype(np.float32)
    # On black, where no shadow would show, a seam is a highlight.
    shade = HIGHLIGHT_LEVEL * (1 - colors.max(1, keepdims=True, initial=0) / HIGHLIGHT_LEVEL).clip(0, 1)
    shaded = photo.copy()
    shaded[where] = np.rint(colors + (shade - colors) * strength * seams[where, None] / 255)
    return shaded

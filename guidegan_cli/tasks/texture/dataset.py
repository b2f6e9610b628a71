"""Texture transfer's training data."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.errors import prefix_errors
from guidegan_cli.media.sketch import compute_foreground_mask, estimate_background_color
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.ops.letterbox import letterbox_image
from guidegan_cli.tasks.paired.dataset import PairedDataset
from guidegan_cli.tasks.texture.architectures import PatchMaps
from guidegan_cli.tasks.texture.config import TextureConfig
from guidegan_cli.tasks.texture.layouts import SketchRecord, find_sketch_records
from guidegan_cli.tasks.texture.patches import Patch, sample_square
from guidegan_cli.tasks.texture.strokes import trace_sketch
from guidegan_cli.tasks.texture.synthetic_textures import apply_fabrics, generate_fabric, shade_seams

SINGLE_PATCH_PROBABILITY = 0.7
MAX_ASPECT_JITTER = 1.15
VALIDATION_CACHE_BYTES = 16 << 20


class TextureExample(NamedTuple):
    """Letterboxed arrays of (side, side)."""

    stroke_map: np.ndarray
    photo: np.ndarray
    foreground: np.ndarray

    def sample_patch(self, rng: np.random.Generator) -> Patch:
        square = sample_square(self.foreground, rng)
        return Patch(square, self.photo[square.window])


class TextureDataset(PairedDataset[TextureConfig]):
    def __init__(self, config: TextureConfig) -> None:
        super().__init__(config)
        self.records, self.kind = find_sketch_records(self.root, "train")
        training, validation = split_holdout(self.records, config.data.holdout)
        self.examples = LoadingCache(training, self._load_example, _count_bytes, config.data.cache_mb << 20)
        self.validation_examples = LoadingCache(validation, self._load_example, _count_bytes, VALIDATION_CACHE_BYTES)

    def __len__(self) -> int:
        return len(self.examples)

    def describe(self) -> str:
        return f"Found {self.kind}: {len(self)} to train on, and {len(self.validation_examples)} to validate on."

    def get_file_groups(self) -> list[Sequence[Path]]:
        return [[record.path for record in self.records]]

    def get_example(self, index: int, rng: np.random.Generator) -> list[Tensor]:
        data, tiling = self.config.data, self.config.network.tiling
        area, is_flipped = rng.uniform(*data.crop_area), data.horizontal_flip and rng.random() < 0.5
        example = _crop_randomly(self.examples[index], area, is_flipped, rng)
        if rng.random() < data.recolor_probability:
            example = example._replace(photo=example.photo[..., rng.permutation(3)])
        is_single = rng.random() < SINGLE_PATCH_PROBABILITY
        patch_count = 1 if is_single else rng.integers(min(2, data.max_patches), data.max_patches + 1)
        (stroke_map, photo, foreground), patches = example, [example.sample_patch(rng) for _ in range(patch_count)]
        if rng.random() < data.synthetic_probability:
            patches = [Patch(square, generate_fabric(square.width, rng)) for square, _ in patches]
            photo = apply_fabrics(photo, foreground, stroke_map, patches, tiling)
        if data.seam_strength:
            photo = shade_seams(photo, foreground, stroke_map, data.seam_strength)
        return [hwc_to_nchw(stroke_map), hwc_to_nchw(photo), *PatchMaps.from_patches(stroke_map, patches, tiling)]

    def get_validation_examples(self, max_count: int) -> list[TextureExample]:
        """Return held-out examples, or training examples if none can be read."""
        indices = get_evenly_spaced_indices(len(self.validation_examples), max_count)
        examples = [example for example in map(self.validation_examples.get, indices) if example]
        return examples or [self.examples[index] for index in get_evenly_spaced_indices(len(self), max_count)]

    def _load_example(self, record: SketchRecord) -> TextureExample:
        (sketch, photo), side = record.read(), self.config.network.size
        with prefix_errors(record.path):
            stroke_map = trace_sketch(sketch, side)
        pixels = letterbox_image(photo, (side, side))
        return TextureExample(stroke_map, pixels, compute_foreground_mask(pixels))


def _count_bytes(example: TextureExample) -> int:
    return sum(array.nbytes for array in example)


def _crop_randomly(example: TextureExample, area: float, is_flipped: bool, rng: np.random.Generator) -> TextureExample:
    """A crop that is larger than the image is filled with its background color."""
    side = len(example.stroke_map)
    width, height = side * np.sqrt(area * MAX_ASPECT_JITTER ** (np.array([1, -1]) * rng.uniform(-1, 1)))
    left, top = rng.random(2) * (side - width, side - height)
    box = (left + width, top, left, top + height) if is_flipped else (left, top, left + width, top + height)

    def crop(pixels: np.ndarray, resampling: Image.Resampling, fill: int | tuple[int, ...] = 0) -> np.ndarray:
        image = Image.fromarray(pixels)
        return np.asarray(image.transform((side, side), Image.Transform.EXTENT, box, resampling, fillcolor=fill))

    background = tuple(map(int, estimate_background_color(example.photo)))
    return TextureExample(
        crop(example.stroke_map, Image.Resampling.BICUBIC),
        crop(example.photo, Image.Resampling.BICUBIC, background),
        crop(example.foreground.view(np.uint8), Image.Resampling.NEAREST) > 0,
    )

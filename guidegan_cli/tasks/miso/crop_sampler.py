"""Square training crops from one domain."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import ceil, inf
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.domains import INSPECTED_FILE_COUNT, Domain
from guidegan_cli.data.sampling import get_permutation, get_shuffled_index
from guidegan_cli.errors import GuideganError
from guidegan_cli.media.letterbox import rescale_length
from guidegan_cli.ops.conversion import images_to_tensor, stack_images

MAX_ASPECT_RATIO = 16  # Of a longer image, only the middle is cached.


def estimate_shorter_side(domain: Domain, max_side: int) -> float:
    """Return the median over some of the domain's images, or infinity if none of those can be read.

    Images may be decoded at a reduced size, but none below `max_side`.
    """
    sides = []
    for path in domain.files[:: max(1, len(domain.files) // INSPECTED_FILE_COUNT)]:
        with suppress(GuideganError):  # Training reports it.
            sides.append(min(domain.read_image(path, max_side).size))
    return median(sides) if sides else inf


class RandomCropSampler:
    """Each crop depends only on the seed and its position in the stream, so a resumed run sees the same ones."""

    def __init__(self, domain: Domain, size: int, max_zoom: float, cache_bytes: int, seed: Sequence[int]) -> None:
        self.domain, self.size, self.seed = domain, size, tuple(seed)
        self.cached_side = ceil(size * max_zoom)
        self.cache = LoadingCache(domain.files, self._load_image, lambda pixels: pixels.nbytes, cache_bytes)

    def __len__(self) -> int:
        return len(self.cache)

    def sample_crops(self, positions: Iterable[int], zoom: float) -> Tensor:
        """Return (N, 3, S, S) uint8: for each position, a random square of 1 / `zoom` of an image's shorter side."""
        side, crops = round(self.cached_side / zoom), []
        for position in positions:
            pixels = self.cache[get_shuffled_index(position, len(self), *self.seed)]
            top, left = np.random.default_rng([*self.seed, position, 1]).integers(np.add(pixels.shape[:2], 1 - side))
            crops.append(pixels[top : top + side, left : left + side])
        return stack_images(crops)

    def get_center_crops(self, max_count: int) -> Tensor:
        """Return (N, 3, size, size) in [-1, 1], from the same `max_count` images at every call."""
        indices = get_permutation(len(self), *self.seed, 0)[:max_count]
        images = (Image.fromarray(self.cache[index]) for index in indices)
        return images_to_tensor([ImageOps.fit(image, (self.size, self.size)) for image in images])

    def _load_image(self, path: Path) -> np.ndarray:
        image, side = self.domain.read_image(path, self.cached_side), self.cached_side
        width, height = (min(rescale_length(x, side, min(image.size)), MAX_ASPECT_RATIO * side) for x in image.size)
        return np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS))

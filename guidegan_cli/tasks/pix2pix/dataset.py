"""pix2pix's training data."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.config.domains import resolve_target_index
from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.data.sampling import get_shuffled_index
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.errors import prefix_errors
from guidegan_cli.tasks.pix2pix.config import Pix2PixConfig, Pix2PixModelSpec
from guidegan_cli.tasks.pix2pix.layouts import ImagePair, PairRecord, find_pairs
from guidegan_cli.tasks.pix2pix.linear_fit import LinearFit, fit_linear_filter
from guidegan_cli.tasks.pix2pix.pixel_formats import adapt_pixel_format, encode_array, infer_pixel_format

INSPECTED_PAIR_COUNT, MAX_INSPECTED_PIXELS = 32, 50_000_000
MIN_EDIT_VARIANCE = 0.6  # If a linear filter explains this much of the targets, there is little detail to invent.
PAPER_JITTER = 286 / 256
PIXELS_PER_REUSE, MAX_REUSE_COUNT = 100_000, 64  # Decoding that many pixels takes a small part of a step.


class Pix2PixDataset(TrainingDataset[Pix2PixConfig]):
    def __init__(self, config: Pix2PixConfig) -> None:
        super().__init__(config)
        self.records, names = find_pairs(self.root, config.data.domains, "train")
        self.to = resolve_target_index(names, config.data.domains, config.to)
        training, validation = split_holdout(self.records, config.data.holdout)
        inspected_pairs = self._read_inspected_pairs(training)
        self.spec = Pix2PixModelSpec(
            arch=config.arch,
            network=config.network,
            domains=names,
            to=self.to,
            input_format=infer_pixel_format([image for image, _ in inspected_pairs]),
            output_format=infer_pixel_format([target for _, target in inspected_pairs]),
        )
        self.pairs = LoadingCache(training, self._read_checked, _count_bytes, config.data.cache_mb << 20)
        self.validation_pairs = LoadingCache(validation, self._read_checked, _count_bytes, 0)
        # Images that exceed the cache give crops to several consecutive steps each time that they are decoded.
        is_cached = fmean(map(_count_bytes, inspected_pairs)) * len(training) <= config.data.cache_mb << 20
        pixel_count = fmean(image[..., 0].size for image, _ in inspected_pairs)
        is_cropped = config.arch == "fast" and not is_cached
        self._reuse_count = min(MAX_REUSE_COUNT, 1 + int(pixel_count // PIXELS_PER_REUSE)) if is_cropped else 1
        self._get_pair = lru_cache(config.batch_size * (self._reuse_count > 1))(self.pairs.__getitem__)
        objective = config.objective
        if objective == "auto":
            objective = "regression" if self.linear_fit.explained_variance > MIN_EDIT_VARIANCE else "adversarial"
        self.spec = self.spec.model_copy(update={"objective": objective})

    def __len__(self) -> int:
        return len(self.pairs)

    def describe(self) -> str:
        spec, source = self.spec, self.spec.domains[1 - self.to]
        description = (
            f"Pairs: {len(self.pairs)} to train on, and {len(self.validation_pairs)} to validate on. "
            f"The model will translate from '{source}' to '{spec.domains[self.to]}'."
        )
        if self.config.objective != "auto":
            return description
        variance = max(0, self.linear_fit.explained_variance)
        reason = f"A linear filter explains {variance:.0%} of the targets"
        return f"{description} {reason}, so the objective is '{spec.objective}'."

    def get_batch(self, step: int, rows: range) -> list[Tensor]:
        """Return the inputs and the targets, in the networks' range."""
        examples, seed = [], self.config.seed
        flips = self.config.data.horizontal_flip and self.spec.objective == "adversarial"
        positions = zip(
            self.get_positions(step // self._reuse_count, rows), self.get_positions(step, rows), strict=True
        )
        for image_position, crop_position in positions:
            rng = np.random.default_rng([seed, crop_position, 1])
            crops = self._sample_crops(self._get_pair(get_shuffled_index(image_position, len(self), seed)), rng)
            examples.append([crop.flip(3) for crop in crops] if flips and rng.random() < 0.5 else crops)
        return [torch.cat(tensors) for tensors in zip(*examples, strict=True)]

    def get_file_groups(self) -> list[Sequence[Path]]:
        return [[record.paths[side] for record in self.records] for side in (0, 1)]

    def iter_resume_candidates(self, model_spec: Mapping[str, Any] | None) -> Iterator[Self]:
        """Keep what the run chose from its data, even if files have been added since."""
        if model_spec:
            self.spec = Pix2PixModelSpec.model_validate(model_spec)
        yield self

    @cached_property
    def linear_fit(self) -> LinearFit:
        rng, indices = np.random.default_rng(0), get_evenly_spaced_indices(len(self), INSPECTED_PAIR_COUNT)
        crops = [self._sample_crops(self.pairs[index], rng) for index in indices]
        inputs, targets = (torch.cat(tensors) for tensors in zip(*crops, strict=True))
        return fit_linear_filter(inputs, targets)

    def _read_inspected_pairs(self, records: Sequence[PairRecord]) -> list[ImagePair]:
        """Return some pairs from all over the dataset. Training reports those that cannot be read."""
        cache, pairs = LoadingCache(records, lambda record: record.read(self.to), _count_bytes, 0, is_silent=True), []
        for index in get_evenly_spaced_indices(len(records), INSPECTED_PAIR_COUNT):
            pairs.append(cache[index])
            if sum(image[..., 0].size for image, _ in pairs) > MAX_INSPECTED_PIXELS:
                break
        return pairs

    def _read_checked(self, record: PairRecord) -> ImagePair:
        pair, paths = record.read(self.to), (record.paths[1 - self.to], record.paths[self.to])
        for image, path, pixel_format in zip(
            pair, paths, (self.spec.input_format, self.spec.output_format), strict=True
        ):
            with prefix_errors(path):
                adapt_pixel_format(pixel_format, image.dtype.name)
        return pair

    def _sample_crops(self, pair: ImagePair, rng: np.random.Generator) -> list[Tensor]:
        size, formats = self.config.network.size, (self.spec.input_format, self.spec.output_format)
        if self.config.arch == "paper":
            side = round(size * PAPER_JITTER)
            top, left = rng.integers(side - size + 1, size=2)
            resized = (F.interpolate(x, side, mode="bicubic", antialias=True) for x in map(encode_array, pair, formats))
            return [image[..., top : top + size, left : left + size] for image in resized]
        top, left = rng.integers(np.maximum(0, np.subtract(pair[0].shape[:2], size)) + 1)
        crops = [image[top : top + size, left : left + size] for image in pair]
        padding = [(0, size - length) for length in crops[0].shape[:2]]
        return list(map(encode_array, (np.pad(crop, [*padding, (0, 0)], "symmetric") for crop in crops), formats))


def _count_bytes(pair: ImagePair) -> int:
    return sum(image.nbytes for image in pair)

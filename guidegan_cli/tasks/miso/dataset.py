"""MISO's training data: crops from two unpaired domains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from guidegan_cli.config.domains import resolve_target_index
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.tasks.miso.artworks import find_artwork_domains
from guidegan_cli.tasks.miso.config import MisoConfig, MisoModelSpec
from guidegan_cli.tasks.miso.crop_sampler import RandomCropSampler, estimate_shorter_side
from guidegan_cli.tasks.miso.layouts import describe_pairing, find_domains, warn_about_small_domains


class MisoDataset(TrainingDataset[MisoConfig]):
    def __init__(self, config: MisoConfig) -> None:
        super().__init__(config)
        data, size = config.data, config.network.size
        if data.inputs:
            self.domains = find_artwork_domains(self.root, data.inputs, data.domains)
        else:
            self.domains = find_domains(self.root, data.domains, data.attribute)
        self.domain_names = self.domains[0].name, self.domains[1].name
        self.max_zoom = data.max_zoom
        if config.network.generator == "semantic":  # Magnified crops would teach it to blur.
            side = min(estimate_shorter_side(domain, ceil(size * data.max_zoom)) for domain in self.domains)
            self.max_zoom = min(data.max_zoom, max(1, side / size))
        self.samplers, self.validation_samplers = [], []
        for index, domain in enumerate(self.domains):
            training, validation = (replace(domain, files=files) for files in split_holdout(domain.files, data.holdout))
            cache_bytes = (data.cache_mb << 20) // 2
            self.samplers.append(RandomCropSampler(training, size, self.max_zoom, cache_bytes, (config.seed, index)))
            self.validation_samplers.append(RandomCropSampler(validation, size, 1, cache_bytes=0, seed=[0]))

    @cached_property
    def model_spec(self) -> MisoModelSpec:
        config = self.config
        to = resolve_target_index(self.domain_names, config.data.domains, config.to)
        max_scale = max(1, config.network.max_scale * self.max_zoom / config.data.max_zoom)
        network = config.network.model_copy(update={"max_scale": max_scale})
        return MisoModelSpec(arch=config.arch, network=network, domains=self.domain_names, to=to)

    def __len__(self) -> int:
        return max(map(len, self.samplers))

    def describe(self) -> str:
        if not self.config.data.inputs:
            warn_about_small_domains(self.domains)
        counts = " and ".join(f"{len(domain.files)} of '{domain.name}'" for domain in self.domains)
        target, source = self.domain_names[self.model_spec.to], self.domain_names[1 - self.model_spec.to]
        if self.max_zoom < self.config.data.max_zoom:
            counts += (
                f". Their size limits the working size to {round(self.config.network.size * self.max_zoom)} pixels"
            )
        if not self.config.network.bidirectional:
            return f"Images: {counts}. The model will translate to '{target}'."
        pairing = describe_pairing(*self.domains)
        reversal = f'To reverse that, use `to="{source}"`.'
        return f"Images: {counts}. The model will translate to '{target}' by default. {reversal}{pairing}"

    def get_batch(self, step: int, rows: range) -> list[Tensor]:
        """Return uint8 crops of domain A and then of domain B, (2N, 3, S, S), and which to flip, (2N, 1, 1, 1)."""
        config = self.config
        # Both domains share the zoom, so that the discriminator compares real and generated images at one scale.
        rng = np.random.default_rng([config.seed, step])
        zoom = self.max_zoom ** rng.random()
        flips = rng.random((2, config.batch_size, 1, 1, 1)) < 0.5 * config.data.horizontal_flip
        crops = [sampler.sample_crops(self.get_positions(step, rows), zoom) for sampler in self.samplers]
        return [torch.cat(crops), torch.from_numpy(flips[:, list(rows)]).flatten(0, 1)]

    def get_file_groups(self) -> list[Sequence[Path]]:
        return [domain.files for domain in self.domains]

    def iter_resume_candidates(self, model_spec: Mapping[str, Any] | None) -> Iterator[Self]:
        """Renaming a directory can change the domains' order, so both orders are candidates."""
        orders = [self.domain_names, self.domain_names[::-1]]
        if model_spec:
            orders.sort(key=lambda names: -sum(map(str.__eq__, names, model_spec["domains"])))
        for names in orders:
            config = self.config.with_data(domains=names) if names != self.domain_names else self.config
            yield type(self)(config.model_copy(update={"to": names[model_spec["to"]]}) if model_spec else config)

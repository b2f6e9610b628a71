"""MISO's objective with a Fréchet loss beside the discriminator, and content losses in place of the cycle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.adversarial import JITTER_PIXELS
from guidegan_cli.nn.frechet_loss import FrechetLoss
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.tasks.miso import losses
from guidegan_cli.tasks.miso.config import MisoConfig
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import Features, ProjectedDiscriminator
from guidegan_cli.training.module import Losses

type Formulas = dict[str, Callable[[], Tensor]]  # by log key, so that a loss without weight is never computed


@dataclass(frozen=True)
class TranslatedBatch:
    """A batch's outputs, each in the style of one real image, and the losses that depend on the generator's kind."""

    real_features: Features  # the pixels, and then the backbone's levels
    unclamped: Tensor
    fake_features: Features
    formulas: Formulas


class DistributionLoss(ABC):
    """A subclass runs one kind of generator. `channels` are those of the features whose distributions are matched."""

    def __init__(
        self, config: MisoConfig, model: MisoModel, discriminator: ProjectedDiscriminator, channels: Sequence[int]
    ) -> None:
        self.config, self.model, self.discriminator = config, model, discriminator
        self.weights = config.lambdas.model_dump() | config.matching.model_dump() | {"overshoot": 1}
        self.frechet_losses = {domain: [*map(FrechetLoss, channels)] for domain in model.domains}

    @abstractmethod
    def initialize_from_data(self, batches: Iterable[list[Tensor]]) -> None:
        """Fit what the losses derive from training batches of domains A and B."""

    def get_buffer_module(self) -> nn.ModuleList:
        """Return a module that holds the state which a resumed run needs."""
        return nn.ModuleList(loss for levels in self.frechet_losses.values() for loss in levels)

    def get_running_moments(self) -> list[Tensor]:
        return [loss.moments for levels in self.frechet_losses.values() for loss in levels]

    def get_step_domains(self, step: int) -> tuple[int, ...]:
        """Return the target domains of a step. The reverse direction is in evenly spaced steps, from the first."""
        fraction = self.config.fractions.reverse
        return self.model.spec.targets[: 2 if step * fraction % 1 < fraction else 1]

    def extract_features(self, images: Tensor) -> Features:
        # With padding, the discriminator's random shift is centered, and the features align with the input's.
        before = JITTER_PIXELS // 2
        padded = F.pad(images, [before, JITTER_PIXELS - 1 - before] * 2, mode="replicate")
        return self.discriminator.extract_features(padded)

    def iter_phase_losses(self, real_a: Tensor, real_b: Tensor, step: int) -> Iterator[tuple[str, Losses]]:
        reals = real_a, real_b
        batches = {to: self._translate(to, reals[1 - to], reals[to]) for to in self.get_step_domains(step)}
        terms = [self.discriminator.compute_loss(to, x.real_features, x.fake_features) for to, x in batches.items()]
        yield "discriminator", {"discriminator": (1, torch.stack(terms).sum())}
        directions = [self._compute_generator_losses(to, reals[1 - to], batch) for to, batch in batches.items()]
        yield "generator", losses.sum_directions(directions, self.weights)

    @abstractmethod
    def _translate(self, domain: int, inputs: Tensor, real: Tensor) -> TranslatedBatch: ...

    def _compute_generator_losses(self, domain: int, inputs: Tensor, batch: TranslatedBatch) -> dict[str, Tensor]:
        fake = clamp_with_gradient(batch.unclamped)
        (real, *real_levels), (_, *levels) = batch.real_features, batch.fake_features
        formulas: Formulas = {
            "adv": lambda: self.discriminator.compute_generator_loss(domain, batch.fake_features),
            "palette": lambda: losses.palette_loss(fake, real),
            "texture": lambda: torch.stack([*map(losses.texture_loss, levels, real_levels)]).sum(),
            "hue": lambda: losses.hue_loss(fake, inputs),
            "calm": lambda: losses.flatness_loss(fake, inputs),
            "overshoot": lambda: losses.overshoot_loss(batch.unclamped),
        }
        return {name: compute() for name, compute in (formulas | batch.formulas).items() if self.weights[name]}

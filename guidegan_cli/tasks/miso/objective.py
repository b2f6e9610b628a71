"""MISO's cycle objective, for both architectures and both directions."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from guidegan_cli.nn.distributed_rng import sample_sharded_normal
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.tasks.miso import losses
from guidegan_cli.tasks.miso.config import MisoConfig
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import Discriminator, Features
from guidegan_cli.tasks.miso.styles import sample_posterior
from guidegan_cli.training.module import Losses


@dataclass(frozen=True)
class ForwardOutputs:
    """A batch translated into `domain`. The first `encoded_count` rows have encoded styles, the rest the prior's."""

    domain: int
    encoded_count: int
    real: Tensor  # the target domain's images
    inputs: Tensor
    mean: Tensor  # of the posterior over the real images' styles
    log_variance: Tensor
    z: Tensor
    unclamped: Tensor
    fake: Tensor


class MisoLoss:
    def __init__(self, config: MisoConfig, model: MisoModel, discriminator: Discriminator) -> None:
        self.config, self.model, self.discriminator = config, model, discriminator
        # The paper translates each image twice and adds the two adversarial terms, which is twice their mean.
        self.translations_per_image = config.fractions.encoded + config.fractions.prior
        self.weights = config.lambdas.model_dump() | config.matching.model_dump() | {"overshoot": 1, "reading": 1}
        self.weights["self"] = config.lambdas.cycle  # Both are L1 on pixels, and MUNIT weights them equally.

    def iter_phase_losses(self, real_a: Tensor, real_b: Tensor) -> Iterator[tuple[str, Losses]]:
        reals, reverse_probability = (real_a, real_b), self.config.fractions.reverse
        # Sampled on the CPU, so that every process trains the same directions.
        domains = [0, 1] if reverse_probability == 1 or torch.rand(()) < reverse_probability else [self.model.spec.to]
        real_features = self._extract_features({domain: reals[domain] for domain in domains})
        outputs = {domain: self._translate(domain, reals, real_features[domain]) for domain in domains}
        # `clamp_with_gradient` would keep only the darkening half of the discriminator's noisy gradient on white.
        fake_features = self._extract_features({domain: outputs[domain].unclamped.clamp(-1, 1) for domain in domains})

        terms = [
            self.discriminator.compute_loss(domain, real_features[domain], fake_features[domain]) for domain in domains
        ]
        yield "discriminator", {"discriminator": (self.translations_per_image, torch.stack(terms).sum())}

        directions = [
            self._compute_paper_losses(outputs[domain], fake_features[domain])
            | {"cycle": self._compute_cycle_loss(outputs[domain], outputs.get(1 - domain))}
            | self._compute_fast_losses(outputs[domain], real_features[domain], fake_features[domain])
            for domain in domains
        ]
        yield "generator", losses.sum_directions(directions, self.weights)

    def _translate(self, domain: int, reals: tuple[Tensor, Tensor], real_features: Features) -> ForwardOutputs:
        networks, fractions = self.model.domains[domain], self.config.fractions
        real, source = reals[domain], reals[1 - domain]
        encoded_count, prior_count = ceil(len(real) * fractions.encoded), ceil(len(real) * fractions.prior)
        mean, log_variance = networks.encoder(real[:encoded_count])
        encoded_z = sample_posterior(mean, log_variance)
        encoded_z = self.discriminator.replace_semantic_style(domain, encoded_z, real_features)
        z = torch.cat([encoded_z, sample_sharded_normal(prior_count, mean.shape[1], device=mean.device)])
        inputs = torch.cat([source[:encoded_count], source[-prior_count:]])
        unclamped = networks.generator(inputs, z)
        fake = clamp_with_gradient(unclamped)
        return ForwardOutputs(domain, encoded_count, real, inputs, mean, log_variance, z, unclamped, fake)

    def _extract_features(self, images: dict[int, Tensor]) -> dict[int, Features]:
        """Return each domain's features, from one forward pass over all of the images."""
        features = self.discriminator.extract_features(torch.cat([*images.values()]))
        levels = [level.chunk(len(images)) for level in features]
        return {domain: [chunks[index] for chunks in levels] for index, domain in enumerate(images)}

    def _compute_paper_losses(self, outputs: ForwardOutputs, fake_features: Features) -> dict[str, Tensor]:
        adversarial = self.discriminator.compute_generator_loss(outputs.domain, fake_features)
        # As in BicycleGAN, the latent loss trains the generator only.
        recovered_z, _ = _call_frozen(self.model.domains[outputs.domain].encoder, outputs.fake[outputs.encoded_count :])
        return {
            "adv": self.translations_per_image * adversarial,
            **self._compute_style_loss(outputs),
            "kl": losses.kl_loss(outputs.mean, outputs.log_variance),
            "lat": losses.latent_loss(outputs.z[outputs.encoded_count :], recovered_z),
        }

    def _compute_style_loss(self, outputs: ForwardOutputs) -> dict[str, Tensor]:
        networks, count = self.model.domains[outputs.domain], outputs.encoded_count
        z, real = outputs.z[:count], outputs.real[:count]
        if self.config.style_loss == "milo":
            return {"info": losses.milo_loss(z, *networks.encoder(outputs.fake[:count]))}
        if self.config.style_loss == "self-reconstruction":
            return {"self": losses.cycle_loss(clamp_with_gradient(networks.generator(real, z)), real)}
        return {}

    def _compute_cycle_loss(self, outputs: ForwardOutputs, reverse_outputs: ForwardOutputs | None) -> Tensor:
        source, count = self.model.domains[1 - outputs.domain], ceil(len(outputs.real) * self.config.fractions.cycled)
        inputs, fake = outputs.inputs[:count], outputs.fake[:count]
        if reverse_outputs:
            reconstructed = source.generator(fake, reverse_outputs.z[:count])
        else:  # Without its adversarial loss in this step, the reverse generator would learn only to copy.
            reconstructed = _call_frozen(source.generator, fake, _call_frozen(source.encoder, inputs)[0])
        return losses.cycle_loss(clamp_with_gradient(reconstructed), inputs, self.config.cycle_block)

    def _compute_fast_losses(
        self, outputs: ForwardOutputs, real_features: Features, fake_features: Features
    ) -> dict[str, Tensor]:
        count, weights, terms = outputs.encoded_count, self.config.matching, {}
        if weights.palette:
            terms["palette"] = losses.palette_loss(outputs.fake[:count], outputs.real[:count])
        if weights.texture:
            levels = zip(fake_features[1:], real_features[1:], strict=True)
            terms["texture"] = torch.stack(
                [losses.texture_loss(fake[:count], real[:count]) for fake, real in levels]
            ).sum()
        if weights.hue:
            terms["hue"] = losses.hue_loss(outputs.fake, outputs.inputs)
        if weights.flatness:
            terms["calm"] = losses.flatness_loss(outputs.fake, outputs.inputs)
        if semantic_dim := self.config.effective_semantic_dim:
            requested = outputs.z[:, -semantic_dim:]
            actual = self.discriminator.compute_semantic_style(outputs.domain, fake_features)
            terms["traits"] = losses.latent_loss(requested, actual)
            # This teaches the encoder those dimensions, so that `translate` needs no backbone.
            terms["reading"] = losses.latent_loss(requested[:count], outputs.mean[:, -semantic_dim:])
        if self.config.arch == "fast":
            terms["overshoot"] = losses.overshoot_loss(outputs.unclamped)
        return terms


def _call_frozen(network: nn.Module, *inputs: Tensor) -> Any:
    """Call a network so that gradients reach its inputs, but not its parameters."""
    return functional_call(network, {name: value.detach() for name, value in network.named_parameters()}, inputs)

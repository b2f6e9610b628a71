"""MISO's objective with a VGG's style and content losses in place of the cycle, so each direction trains alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.ops.image import crop_randomly, equalize_luma
from guidegan_cli.ops.shapes import round_up
from guidegan_cli.tasks.miso import losses
from guidegan_cli.tasks.miso.config import MisoConfig
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import Discriminator
from guidegan_cli.tasks.miso.networks.vgg import VggBackbone
from guidegan_cli.tasks.miso.perceptual import augmentation
from guidegan_cli.tasks.miso.perceptual.losses import (
    COLOR_BLOCK_SIZE,
    TextureStatistics,
    chroma_consistency_loss,
    color_consistency_loss,
    contrastive_loss,
    correlation_loss,
    describe_spectra,
    edge_layout_loss,
    gradient_loss,
    multiscale_style_loss,
)
from guidegan_cli.tasks.miso.styles import sample_posterior
from guidegan_cli.training.module import Losses

JITTER_PIXELS = 8  # The losses see a shifted window, so the VGG's strides do not imprint a grid on the outputs.
GRAYSCALE_CONTRAST = 0.8  # about a photo's
# In the content loss, beside relu4_1: the weights of relu3_2, and of the coarse brightness, which rules out negatives.
DETAIL_WEIGHT, LUMA_WEIGHT = 0.2, 1


@dataclass(frozen=True)
class StylizedBatch:
    """A batch translated into `domain`, each row in the style of one reference."""

    domain: int
    references: Tensor
    inputs: Tensor
    mean: Tensor  # of the posterior over the references' styles
    log_variance: Tensor
    z: Tensor
    unclamped: Tensor
    fake: Tensor


class StyleDescriptor(nn.Module):
    """The VGG, and a linear probe that predicts its statistics from a style code, which trains the encoder early."""

    def __init__(self, vgg: VggBackbone, style_dim: int) -> None:
        super().__init__()
        self.vgg, self.probe = vgg, nn.Linear(style_dim, 2 * sum(vgg.channels))
        for parameter in self.probe.parameters():
            nn.init.zeros_(parameter)

    def forward(self, images: Tensor) -> tuple[list[Tensor], list[TextureStatistics]]:
        levels = self.vgg(images)
        return levels, [TextureStatistics.from_features(level) for level in levels]


class PerceptualLoss:
    def __init__(
        self, config: MisoConfig, model: MisoModel, discriminator: Discriminator, descriptor: StyleDescriptor
    ) -> None:
        self.config, self.model, self.discriminator, self.descriptor = config, model, discriminator, descriptor
        self.weights = config.lambdas.model_dump() | config.matching.model_dump() | {"overshoot": 1}

    def iter_phase_losses(self, real_a: Tensor, real_b: Tensor) -> Iterator[tuple[str, Losses]]:
        batches = [self._translate(domain, (real_a, real_b)) for domain in self.model.spec.targets]
        directions = [self._compute_style_losses(batch) | self._compute_pixel_losses(batch) for batch in batches]
        if self.config.lambdas.adv:
            extract_features, terms = self.discriminator.extract_features, []
            fake_features = [extract_features(batch.unclamped.clamp(-1, 1)) for batch in batches]
            for batch, features in zip(batches, fake_features, strict=True):
                real_features = extract_features(crop_randomly(batch.references, batch.fake.shape[2]))
                terms.append(self.discriminator.compute_loss(batch.domain, real_features, features))
            yield "discriminator", {"discriminator": (1, torch.stack(terms).sum())}
            for direction, batch, features in zip(directions, batches, fake_features, strict=True):
                direction["adv"] = self.discriminator.compute_generator_loss(batch.domain, features)
        yield "generator", losses.sum_directions(directions, self.weights)

    def _translate(self, domain: int, reals: tuple[Tensor, Tensor]) -> StylizedBatch:
        data, networks = self.config.data, self.model.domains[domain]
        count = ceil(len(reals[0]) * (1 if domain == self.model.spec.to else self.config.fractions.reverse))
        references, inputs = reals[domain][:count], reals[1 - domain][: count : data.styles_per_input]
        input_size = data.input_size or self.config.network.size
        with torch.autocast(inputs.device.type, enabled=False):
            inputs = augmentation.augment_inputs(inputs, references[-len(inputs) :].flip(0), data.input_augmentation)
            # Not cropped: a patch of sky that must match a whole artwork's statistics is painted full of shapes.
            inputs = F.interpolate(inputs, input_size, mode="bilinear", antialias=True)
            inputs = _repeat_rows(inputs, data.styles_per_input, count)
            references = crop_randomly(references, data.reference_size or self.config.network.size)
            references = augmentation.augment_references(references, data.style_augmentation)
        mean, log_variance = networks.encoder(references)
        z = sample_posterior(mean, log_variance)
        if data.max_brightness_gain:
            references = augmentation.limit_brightness(references, inputs, data.max_brightness_gain)
        pairs = crop_randomly(torch.cat([inputs, networks.generator(inputs, z)], 1), input_size - JITTER_PIXELS)
        inputs, unclamped = (images.contiguous(memory_format=torch.channels_last) for images in pairs.chunk(2, 1))
        fake = clamp_with_gradient(unclamped)
        return StylizedBatch(domain, references, inputs.detach(), mean, log_variance, z, unclamped, fake)

    def _compute_style_losses(self, batch: StylizedBatch) -> dict[str, Tensor]:
        group_size = self.config.data.styles_per_input
        color_count = min(
            len(batch.fake), round_up(ceil(len(batch.fake) * (1 - self.config.fractions.grayscale)), group_size)
        )
        # Under a portrait's statistics, a landscape would get vertical streaks. Grayscale rows keep the orientation.
        oriented = augmentation.match_orientation(batch.references[:color_count], batch.inputs[:color_count])
        fake, references, inputs = (
            _convert_last_rows_to_grayscale(images, color_count)
            for images in (batch.fake, torch.cat([oriented, batch.references[color_count:]]), batch.inputs)
        )
        levels, actual = self.descriptor(fake)
        _, expected = self.descriptor(references)
        input_levels = [_repeat_rows(x, group_size, len(fake)) for x in self.descriptor.vgg(inputs[::group_size])[2:]]
        actual_rows, expected_rows = (torch.cat([x.log_moments for x in each], 1) for each in (actual, expected))
        lumas = (F.avg_pool2d(x.mean(1, keepdim=True), COLOR_BLOCK_SIZE) for x in (batch.fake, batch.inputs))
        terms = {
            "texture": multiscale_style_loss(
                *([x.select_rows(color_count) for x in each] for each in (actual, expected))
            ),
            "content": correlation_loss(levels[3], input_levels[1])
            + DETAIL_WEIGHT * correlation_loss(levels[2], input_levels[0])
            + LUMA_WEIGHT * correlation_loss(*lumas),
            "kl": losses.kl_loss(batch.mean, batch.log_variance),
        }
        if self.weights["contrastive"]:
            views = [(actual_rows[:color_count], expected_rows[:color_count])]
            if color_count < len(fake):
                views.append((actual_rows[color_count:], expected_rows[color_count:]))
                views.append((describe_spectra(fake[color_count:]), describe_spectra(references[color_count:])))
            terms["contrastive"] = torch.stack([contrastive_loss(*view) for view in views]).mean()
        if self.weights["probe"]:
            terms["probe"] = F.l1_loss(self.descriptor.probe(batch.z[:color_count]), expected_rows[:color_count])
        if self.weights["info"] and self.config.style_loss == "milo":
            terms["info"] = losses.milo_loss(batch.z.detach(), *self.model.domains[batch.domain].encoder(batch.fake))
        return terms

    def _compute_pixel_losses(self, batch: StylizedBatch) -> dict[str, Tensor]:
        return {
            "palette": losses.palette_loss(batch.fake, batch.references),
            "hue": losses.hue_loss(batch.fake, batch.inputs),
            "calm": losses.flatness_loss(batch.fake, batch.inputs),
            "consistency": color_consistency_loss(batch.fake, batch.inputs),
            "chroma": chroma_consistency_loss(batch.fake, batch.inputs),
            "edge_layout": edge_layout_loss(batch.fake, batch.inputs, batch.references),
            "gradient": gradient_loss(batch.fake, batch.references),
            "overshoot": losses.overshoot_loss(batch.unclamped),
        }


def _repeat_rows(tensor: Tensor, repeat_count: int, row_count: int) -> Tensor:
    return tensor.permute(0, 2, 3, 1).repeat_interleave(repeat_count, 0)[:row_count].permute(0, 3, 1, 2)


def _convert_last_rows_to_grayscale(images: Tensor, color_count: int) -> Tensor:
    """In the rows without color or tone, only the texture can lower the style loss."""
    if color_count == len(images):
        return images
    grayscale = GRAYSCALE_CONTRAST * equalize_luma(images[color_count:])
    return torch.cat([images[:color_count], grayscale.expand(-1, 3, -1, -1)])

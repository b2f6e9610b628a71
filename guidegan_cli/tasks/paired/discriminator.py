"""The adversarial losses of the tasks that have a ground-truth image. Images are (N, C, H, W) in [-1, 1]."""

from collections.abc import Generator, Iterable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.adversarial import adversarial_loss, discriminator_loss, make_projected_heads, perturb_images
from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.frechet_loss import FrechetLoss, concatenate_levels, fit_frechet_losses, sum_frechet_losses
from guidegan_cli.nn.guided_layouts import PatchDiscriminator
from guidegan_cli.training.module import Losses

FAST_PATCHGAN_WIDTH = 0.25

type GeneratorLosses = dict[str, Tensor]  # unweighted, by log key


class PairDiscriminator(nn.Module):
    """Heads, such as a PatchGAN, that see the input and an output together, under the logistic loss."""

    def __init__(self, heads: Iterable[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)

    def run_phase(
        self, inputs: list[Tensor], outputs: Tensor, targets: Tensor
    ) -> Generator[tuple[str, Losses], None, GeneratorLosses]:
        """Yield the discriminator's phase, and return the generator's losses under the updated discriminator."""
        real, fake = self._extract_features(inputs, outputs, targets)
        logits = self._compute_logits([torch.cat([x, y.detach()]) for x, y in zip(real, fake, strict=True)])
        loss = torch.stack([discriminator_loss(*each.chunk(2)) for each in logits]).sum()
        yield "discriminator", {"discriminator": (0.5, loss)}
        return self._compute_generator_losses(real, fake)

    def _extract_features(
        self, inputs: list[Tensor], outputs: Tensor, targets: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Return each head's input for the targets, and for the outputs."""
        return [torch.cat([*inputs, targets], 1)], [torch.cat([*inputs, outputs], 1)]

    def _compute_logits(self, features: list[Tensor]) -> list[Tensor]:
        return [head(x).float() for head, x in zip(self.heads, features, strict=True)]

    def _compute_generator_losses(self, real: list[Tensor], fake: list[Tensor]) -> GeneratorLosses:
        return {"adv": torch.stack([*map(adversarial_loss, self._compute_logits(fake))]).mean()}


class ProjectedPairDiscriminator(PairDiscriminator):
    """Heads on a frozen backbone. They do not see the input: the loss on the features ties the output to it."""

    def __init__(self, backbone_path: Path, has_frechet_loss: bool = False) -> None:
        super().__init__(make_projected_heads())
        self.backbone = ResNetBackbone.from_file(backbone_path)
        self.frechet_losses = [FrechetLoss(channels) for channels in self.backbone.channels if has_frechet_loss]
        self.frechet_buffers = nn.ModuleList(self.frechet_losses)

    @torch.no_grad()
    def initialize_from_data(self, target_batches: list[Tensor]) -> None:
        self.backbone.initialize_from_data(torch.cat(target_batches[:2]).expand(-1, 3, -1, -1))
        if self.frechet_losses:
            levels = concatenate_levels(self.backbone(perturb_images(batch)) for batch in target_batches)
            fit_frechet_losses(self.frechet_losses, levels)

    def _extract_features(
        self, inputs: list[Tensor], outputs: Tensor, targets: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        real, fake = (
            images.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
            for images in perturb_images(torch.cat([targets, outputs], 1)).chunk(2, 1)
        )
        return [real.detach(), *self.backbone(real.detach())], [fake, *self.backbone(fake)]

    def _compute_generator_losses(self, real: list[Tensor], fake: list[Tensor]) -> GeneratorLosses:
        distances = [F.l1_loss(x.float(), y.float()) for x, y in zip(fake[1:], real[1:], strict=True)]
        losses = super()._compute_generator_losses(real, fake) | {"features": torch.stack(distances).mean()}
        if self.frechet_losses:
            losses["frechet"] = sum_frechet_losses(self.frechet_losses, fake[1:])
        return losses


class LeastSquaresDiscriminator(PatchDiscriminator):
    """The PatchGAN of bFT, under the least-squares loss of its authors' code."""

    def run_phase(
        self, inputs: list[Tensor], outputs: Tensor, targets: Tensor
    ) -> Generator[tuple[str, Losses], None, GeneratorLosses]:
        image, guide = inputs
        condition = torch.cat([image, F.interpolate(guide, image.shape[2:])], 1)
        real, fake = torch.cat([condition, targets], 1), torch.cat([condition, outputs], 1)
        loss = least_squares_loss(self(real), 1) + least_squares_loss(self(fake.detach()), 0)
        yield "discriminator", {"discriminator": (0.5, loss)}
        return {"adv": least_squares_loss(self(fake), 1)}


def least_squares_loss(logits: Tensor, label: float) -> Tensor:
    return (logits.float() - label).square().mean()

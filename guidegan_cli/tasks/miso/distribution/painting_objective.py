"""The distribution objective of the `painting` generator, which learns one painter's manner."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.backbone import resolve_backbone_path
from guidegan_cli.nn.frechet_loss import concatenate_levels, fit_frechet_losses, sum_frechet_losses
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.ops.image import crop_randomly
from guidegan_cli.tasks.miso.config import MisoConfig
from guidegan_cli.tasks.miso.distribution.losses import detail_loss, outline_loss
from guidegan_cli.tasks.miso.distribution.objective import DistributionLoss, Formulas, TranslatedBatch
from guidegan_cli.tasks.miso.losses import milo_loss, palette_loss
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import ProjectedDiscriminator
from guidegan_cli.tasks.miso.networks.vit import PATCH_SIZE, VitBackbone
from guidegan_cli.tasks.miso.perceptual.augmentation import limit_brightness
from guidegan_cli.tasks.miso.styles import sample_posterior


class PaintingLoss(DistributionLoss):
    """The Fréchet loss is on a transformer's features. The style encoders stay as `init` supplies them."""

    def __init__(self, config: MisoConfig, model: MisoModel, discriminator: ProjectedDiscriminator) -> None:
        # The transformer sees a random window, so that its patches imprint no grid on the outputs.
        self.window_side = config.network.size - PATCH_SIZE
        weights_path = resolve_backbone_path(config.transformer_backbone, "transformer_backbone")
        self.transformer = VitBackbone(weights_path, self.window_side)
        super().__init__(config, model, discriminator, self.transformer.channels)
        for networks in model.domains.values():
            networks.encoder.requires_grad_(False)

    @torch.no_grad()
    def initialize_from_data(self, batches: Iterable[list[Tensor]]) -> None:
        windows = [[crop_randomly(images, self.window_side) for images in each] for each in batches]
        self.transformer.initialize_from_data(torch.cat([images for each in windows[:4] for images in each]))
        for domain, losses in self.frechet_losses.items():
            fit_frechet_losses(losses, concatenate_levels(self.transformer(each[domain]) for each in windows))

    def get_buffer_module(self) -> nn.ModuleList:
        return super().get_buffer_module().append(self.transformer)

    def _translate(self, domain: int, inputs: Tensor, real: Tensor) -> TranslatedBatch:
        networks = self.model.domains[domain]
        z = sample_posterior(*networks.encoder(real))
        unclamped = networks.generator(inputs, z)
        fake, fake_features = clamp_with_gradient(unclamped), self.extract_features(unclamped.clamp(-1, 1))
        window = crop_randomly(fake_features[0], self.window_side)
        formulas: Formulas = {
            "frechet": lambda: sum_frechet_losses(self.frechet_losses[domain], self.transformer(window)),
            "info": lambda: milo_loss(z, *networks.encoder(fake)),
            "palette": lambda: palette_loss(fake, self._limit_brightness(real, inputs)),
            "exposure": lambda: F.l1_loss(fake, self._limit_brightness(fake.detach(), inputs)),
            "detail": lambda: (domain == self.model.spec.to) * detail_loss(fake, inputs),  # A photo keeps its detail.
            "outline": lambda: outline_loss(fake, inputs),
        }
        return TranslatedBatch(self.extract_features(real), unclamped, fake_features, formulas)

    def _limit_brightness(self, images: Tensor, inputs: Tensor) -> Tensor:
        max_gain = self.config.data.max_brightness_gain
        return limit_brightness(images, inputs, max_gain) if max_gain else images

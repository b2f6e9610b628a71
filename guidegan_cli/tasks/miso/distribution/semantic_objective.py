"""The distribution objective of the `semantic` generator."""

from collections.abc import Iterable

import torch
from torch import Tensor

from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.frechet_loss import concatenate_levels, fit_frechet_losses, sum_frechet_losses
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.tasks.miso.config import MisoConfig
from guidegan_cli.tasks.miso.distribution.losses import preservation_loss, structure_loss
from guidegan_cli.tasks.miso.distribution.objective import DistributionLoss, Formulas, TranslatedBatch
from guidegan_cli.tasks.miso.losses import milo_loss
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import ProjectedDiscriminator
from guidegan_cli.tasks.miso.networks.semantic_encoder import SemanticEncoder
from guidegan_cli.tasks.miso.networks.semantic_generator import SemanticGenerator
from guidegan_cli.tasks.miso.styles import fill_style_bank, sample_posterior

UNSPECIFIC_FRACTION = 0.25  # of the crops, which show the least of their domain and are never sampled as styles


class SemanticLoss(DistributionLoss):
    """Each image passes through the backbone once, and the networks and all of the losses share its features."""

    def __init__(self, config: MisoConfig, model: MisoModel, discriminator: ProjectedDiscriminator) -> None:
        super().__init__(config, model, discriminator, ResNetBackbone.channels)

    @torch.no_grad()
    def initialize_from_data(self, batches: Iterable[list[Tensor]]) -> None:
        """Also fit the encoders and the style banks, unless `init` has supplied them."""
        assert self.model.backbone
        self.discriminator.backbone.load_state_dict(self.model.backbone.state_dict())  # `init` may have replaced it.
        batch_features = [[*map(self.extract_features, each)] for each in batches]
        features = [*map(concatenate_levels, zip(*batch_features, strict=True))]
        for domain, networks in self.model.domains.items():
            images, *levels = features[domain]
            fit_frechet_losses(self.frechet_losses[domain], levels)
            if not self.config.init and isinstance(encoder := networks.encoder, SemanticEncoder):
                encoder.initialize_from_data(images, levels, features[1 - domain][1:])
                specificity = encoder.classify_patches(levels).relu().mean((1, 2, 3))
                codes, _ = encoder.encode_features(images, levels)
                is_specific = specificity >= specificity.quantile(UNSPECIFIC_FRACTION)
                networks.style_bank.copy_(fill_style_bank(codes[is_specific]))

    def _translate(self, domain: int, inputs: Tensor, real: Tensor) -> TranslatedBatch:
        generator, encoder = self.model.domains[domain].generator, self.model.domains[domain].encoder
        assert isinstance(generator, SemanticGenerator) and isinstance(encoder, SemanticEncoder)
        input_levels, real_features = self.discriminator.backbone(inputs), self.extract_features(real)
        z = sample_posterior(*encoder.encode_features(real_features[0], real_features[1:]))
        unclamped = generator.decode(generator.encode_features(inputs, input_levels), z)
        # `clamp_with_gradient` would keep only the darkening half of the discriminator's noisy gradient on white.
        perturbed, *levels = fake_features = self.extract_features(unclamped.clamp(-1, 1))
        specificity = (-encoder.classify_patches(input_levels)).relu()
        formulas: Formulas = {
            "frechet": lambda: sum_frechet_losses(self.frechet_losses[domain], levels),
            "info": lambda: milo_loss(z, *encoder.encode_features(perturbed, levels)),
            "preservation": lambda: preservation_loss(clamp_with_gradient(unclamped), inputs, specificity),
            "structure": lambda: structure_loss(levels, input_levels),
        }
        return TranslatedBatch(real_features, unclamped, fake_features, formulas)

"""The discriminators of both domains. Features are extracted once, and each domain's heads score them."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from guidegan_cli.nn.adversarial import adversarial_loss, discriminator_loss, make_projected_heads, perturb_images
from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.tasks.miso.networks.paper import make_patch_discriminator
from guidegan_cli.tasks.miso.networks.pca import FeaturePCA

type Features = list[Tensor]  # one tensor for each head


class Discriminator(nn.Module, ABC):
    head_weights: tuple[float, ...]  # of a domain's heads, in the generator's loss
    heads: nn.ModuleList  # domain A's, and then domain B's

    @abstractmethod
    def extract_features(self, images: Tensor) -> Features:
        """Return each head's input for (N, 3, H, W) images: the pixels, or frozen features."""

    def compute_logits(self, domain: int, features: Features) -> list[Tensor]:
        """Return each head's logits that the images are real ones of `domain`."""
        head_count = len(self.head_weights)
        heads = list(self.heads)[domain * head_count : (domain + 1) * head_count]
        return [head(inputs).float() for head, inputs in zip(heads, features, strict=True)]

    def compute_loss(self, domain: int, real_features: Features, fake_features: Features) -> Tensor:
        """Return the loss that trains the heads of `domain`."""
        features = [torch.cat([real, fake.detach()]) for real, fake in zip(real_features, fake_features, strict=True)]
        real_count, head_logits = len(real_features[0]), self.compute_logits(domain, features)
        return torch.stack([discriminator_loss(x[:real_count], x[real_count:]) for x in head_logits]).sum()

    def compute_generator_loss(self, domain: int, fake_features: Features) -> Tensor:
        heads = zip(self.head_weights, self.compute_logits(domain, fake_features), strict=True)
        return torch.stack([weight * adversarial_loss(logits) for weight, logits in heads]).sum()

    def compute_semantic_style(self, domain: int, features: Features) -> Tensor:
        """Return (N, semantic_dim): the last dimensions of the images' styles, which only a backbone can measure."""
        return features[0].new_zeros(len(features[0]), 0)

    def replace_semantic_style(self, domain: int, styles: Tensor, features: Features) -> Tensor:
        semantic = self.compute_semantic_style(domain, features)[: len(styles)]
        return torch.cat([styles[:, : styles.shape[1] - semantic.shape[1]], semantic], 1)


class MultiScaleDiscriminator(Discriminator):
    """The two independent discriminators of the supplement's Table 1."""

    head_weights = (1, 1)

    def __init__(self, width: float) -> None:
        super().__init__()
        self.heads = nn.ModuleList(make_patch_discriminator(level_count, width) for _ in "ab" for level_count in (5, 4))

    def extract_features(self, images: Tensor) -> Features:
        return [images, images]


class ProjectedDiscriminator(Discriminator):
    """Small heads on the pixels and on a frozen backbone's features, after Projected GAN (Sauer et al., 2021)."""

    head_weights = (0.43, 0.43, 0.86, 1.29)  # The deeper features are what change a cat's shape into a dog's.

    def __init__(self, backbone: ResNetBackbone, semantic_dim: int = 0) -> None:
        super().__init__()
        self.backbone = backbone
        self.heads = nn.ModuleList(head for _ in "ab" for head in make_projected_heads())
        self.feature_pcas = nn.ModuleList(FeaturePCA(backbone.channels[-1], semantic_dim) for _ in "ab" if semantic_dim)

    def extract_features(self, images: Tensor) -> Features:
        crops = perturb_images(images)
        return [crops, *self.backbone(crops)]

    def compute_semantic_style(self, domain: int, features: Features) -> Tensor:
        if self.feature_pcas:
            return self.feature_pcas[domain](features[-1])
        return super().compute_semantic_style(domain, features)

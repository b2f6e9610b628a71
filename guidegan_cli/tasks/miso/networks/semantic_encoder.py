"""The `semantic` style encoder, which is fitted in closed form: it describes what is specific to its domain."""

from math import log

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.tasks.miso.networks.semantic_generator import FeatureExtractor

POSTERIOR_STD = 0.2
CHROMA_GAIN = 3
COLOR_MOMENT_COUNT = 8  # the mean and the standard deviation of luma and of three chroma channels
CLASSIFIER_RIDGE, NEWTON_STEP_COUNT = 0.03, 6
WEIGHT_FLOOR = 1e-3  # An image with nothing specific to the domain is averaged uniformly.
VARIANCE_FLOOR = 1e-3


class SemanticEncoder(nn.Module):
    """Maps (N, 3, H, W) in [-1, 1] to μ and log σ², each (N, style_dim).

    μ holds the principal components of an image's colors and backbone features, averaged over the patches that a
    linear classifier assigns to this domain. A zebra's style is thus its coat, and not the grass behind it.
    """

    classifier: Tensor  # the weights of the deepest features, and then the bias
    mean: Tensor
    axes: Tensor

    def __init__(self, extract_features: FeatureExtractor, style_dim: int) -> None:
        super().__init__()
        self.extract_features = extract_features
        descriptor_dim = COLOR_MOMENT_COUNT + sum(ResNetBackbone.channels)
        self.register_buffer("classifier", torch.zeros(ResNetBackbone.channels[-1] + 1))
        self.register_buffer("mean", torch.zeros(descriptor_dim))
        self.register_buffer("axes", torch.zeros(descriptor_dim, style_dim))

    @torch.no_grad()
    def initialize_from_data(self, images: Tensor, features: list[Tensor], other_features: list[Tensor]) -> None:
        """Fit this domain's images and their backbone features, against the features of the other domain."""
        self.classifier.copy_(fit_patch_classifier(features[-1], other_features[-1]))
        descriptors = self._compute_descriptors(images, features)
        self.mean.copy_(descriptors.mean(0))
        # Colors and features get equal total variance.
        groups = descriptors.var(0, correction=0).tensor_split([COLOR_MOMENT_COUNT])
        scale = torch.cat([(group.sum() + VARIANCE_FLOOR).rsqrt().expand_as(group) for group in groups])
        rows = (descriptors - self.mean) * scale
        axes = torch.linalg.svd(rows.cpu(), full_matrices=False).Vh[: self.axes.shape[1]].T.to(rows.device)
        # One scale for all components, so that a distance between codes is a visible difference.
        code_std = ((rows @ axes).square().mean() + VARIANCE_FLOOR).sqrt()
        self.axes.copy_(F.pad(scale[:, None] * axes / code_std, (0, self.axes.shape[1] - axes.shape[1])))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.encode_features(images, self.extract_features(images))

    def encode_features(self, images: Tensor, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return `forward(images)`, given the backbone's features of `images`."""
        mean = ((self._compute_descriptors(images, features) - self.mean) @ self.axes).float()
        return mean, torch.full_like(mean, 2 * log(POSTERIOR_STD))

    def classify_patches(self, features: list[Tensor]) -> Tensor:
        """Return (N, 1, H / 16, W / 16): 1 where a patch is specific to this domain, and −1 where to the other."""
        logits = F.conv2d(features[-1].detach(), self.classifier[None, :-1, None, None], self.classifier[-1:])
        return (logits.float() / 2).tanh()

    def _compute_descriptors(self, images: Tensor, features: list[Tensor]) -> Tensor:
        weights = self.classify_patches(features).relu().square() + WEIGHT_FLOOR
        weights = weights / weights.sum((2, 3), keepdim=True)

        def average(level: Tensor, stride: int) -> Tensor:
            return (F.avg_pool2d(level, stride) * weights).sum((2, 3))

        luma = images.mean(1, keepdim=True)
        colors = torch.cat([luma, CHROMA_GAIN * (images - luma)], 1)
        color_mean = average(colors, 16)
        color_std = ((average(colors.square(), 16) - color_mean.square()).relu() + VARIANCE_FLOOR).sqrt()
        return torch.cat([color_mean, color_std, *map(average, features, (4, 2, 1))], 1)


def fit_patch_classifier(positives: Tensor, negatives: Tensor) -> Tensor:
    """Return the C weights and the bias of a ridge logistic regression between the patches of two (N, C, H, W)."""
    # With the negatives' signs flipped, every label is 1.
    rows = torch.cat(
        [sign * F.pad(x.flatten(2).mT.flatten(0, 1), (0, 1), value=1) for sign, x in ((1, positives), (-1, negatives))]
    )
    weights, identity = torch.zeros_like(rows[0]), torch.eye(rows.shape[1], device=rows.device)
    for _ in range(NEWTON_STEP_COUNT):
        errors = (-rows @ weights).sigmoid()
        hessian = rows.T * (errors * (1 - errors)) @ rows / len(rows) + CLASSIFIER_RIDGE * identity
        weights += torch.linalg.solve(hessian, errors @ rows / len(rows) - CLASSIFIER_RIDGE * weights)
    return weights

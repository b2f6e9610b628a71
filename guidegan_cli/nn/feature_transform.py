"""The feature transformations of bFT (AlBahar and Huang, 2019), in which one branch scales and shifts the other."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from guidegan_cli.nn.layers import make_conv2d

BOTTLENECK_CHANNELS = 100
EPSILON = 1e-5


class Transform(nn.Module):
    """Maps `features`, (N, C, H, W), and the other branch's `condition` to transformed features of the same shape."""

    transforms_guide = False  # Labels the feature maps of a transform that is not inside a `BidirectionalTransform`.


class NormalizingTransform(Transform, ABC):
    """γ·(x − mean) / std + β, with statistics per image and channel."""

    @abstractmethod
    def compute_gamma_beta(self, condition: Tensor) -> tuple[Tensor, Tensor]: ...

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        std, mean = _compute_std_mean(features)
        gamma, beta = self.compute_gamma_beta(condition)
        return torch.addcmul(beta, gamma, (features - mean) / std)


class FeatureTransform(NormalizingTransform):
    """FT, in which γ and β are generated for each pixel."""

    def __init__(self, channels: int, condition_channels: int, bottleneck_channels: int = BOTTLENECK_CHANNELS) -> None:
        super().__init__()
        self.gamma, self.beta = (
            nn.Sequential(
                nn.Conv2d(condition_channels, bottleneck_channels, 1),
                nn.ReLU(),
                nn.Conv2d(bottleneck_channels, channels, 1),
            )
            for _ in range(2)
        )

    def compute_gamma_beta(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        return self.gamma(condition), self.beta(condition)


class ConditionalInstanceNorm(FeatureTransform):
    """CIN, in which γ and β are generated once for each channel, from the condition's means."""

    def compute_gamma_beta(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        return super().compute_gamma_beta(condition.mean((2, 3), keepdim=True))


class AdaIN(NormalizingTransform):
    """Adaptive instance normalization, in which γ and β are the condition's own statistics."""

    def compute_gamma_beta(self, condition: Tensor) -> tuple[Tensor, Tensor]:
        return _compute_std_mean(condition)


class SpatialFiLM(Transform):
    """γ·x + β for each pixel, with no statistics, so that what is learned on crops holds at any image size.

    γ is bounded to (0, 2), which replaces the normalization that would keep repeated products in range.
    """

    def __init__(self, channels: int, condition_channels: int) -> None:
        super().__init__()
        self.shared = make_conv2d(condition_channels, condition_channels, 1)
        self.gamma = make_conv2d(condition_channels, channels, 1, gain=0.6)
        self.beta = make_conv2d(condition_channels, channels, 1, gain=0.5)

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        hidden = self.shared(condition).relu_()
        return torch.addcmul(self.beta(hidden), features, self.gamma(hidden).sigmoid_(), value=2)


class BidirectionalTransform(nn.Module):
    """bFT: each branch transforms the other, and both transforms read the features from before either."""

    def __init__(self, input_transform: nn.Module, guide_transform: nn.Module) -> None:
        super().__init__()
        self.input_transform, self.guide_transform = input_transform, guide_transform

    def forward(self, features: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        return self.input_transform(features, guide), self.guide_transform(guide, features)


def _compute_std_mean(features: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(features.float(), (2, 3), keepdim=True)
    return (variance + EPSILON).sqrt(), mean

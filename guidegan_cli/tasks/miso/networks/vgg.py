"""The first layers of a frozen ImageNet VGG-16, on which style and content are measured."""

from itertools import pairwise
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from guidegan_cli.hub import report_invalid_weights
from guidegan_cli.nn.backbone import normalize_for_imagenet
from guidegan_cli.nn.layers import scale_channels

LAYER_INDICES = (0, 2, 5, 7, 10, 12, 14, 17)  # in torchvision's `features`
LAYER_CHANNELS = (64, 64, 128, 128, 256, 256, 256, 512)
POOLED_INPUT_INDICES = (5, 10, 17)
OUTPUT_INDICES = (2, 7, 12, 17)  # relu1_2, relu2_2, relu3_2 and relu4_1
RIDGE = 1e-4


class VggBackbone(nn.Module):
    """Maps (N, 3, H, W) in [-1, 1] to features from full to 1/8 resolution, once `initialize_from_data` has run.

    Below a `width` of 1 the network is pruned (He et al., 2017), and its cost falls with the square of `width`.
    """

    def __init__(self, weights_path: Path, width: float = 1) -> None:
        super().__init__()
        self.weights_path = weights_path
        shapes = dict(zip(LAYER_INDICES, pairwise([3, *scale_channels(LAYER_CHANNELS, width)]), strict=True))
        self.channels = [shapes[index][1] for index in OUTPUT_INDICES]
        self.layers = nn.ModuleList(nn.Conv2d(*shape, 3, padding=1) for shape in shapes.values())
        self.requires_grad_(False)

    @torch.no_grad()
    def initialize_from_data(self, images: Tensor) -> None:
        """Load the channels that best predict the others on `images`, each scaled to an RMS near 1."""
        features = normalize_for_imagenet(images)
        # The previous layer's full output is estimated as `decoder @ features + offset`.
        decoder, offset = torch.eye(3, device=images.device), images.new_zeros(3)
        for index, layer in zip(LAYER_INDICES, self.layers, strict=True):
            assert isinstance(layer, nn.Conv2d) and layer.bias is not None
            weight, bias = self._read_layer(index, images.device)
            weight, bias = torch.einsum("oihw,ik->okhw", weight, decoder), bias + weight.sum((2, 3)) @ offset
            outputs = F.conv2d(_pool_input(index, features), weight, bias, padding=1).relu_()
            rms = outputs.square().mean((0, 2, 3)).sqrt()
            scale = rms.lerp(rms.mean(), 0.2) + 1e-8  # Rarely active channels must not be amplified into noise.
            rows = outputs.div_(scale[:, None, None]).transpose(0, 1).flatten(1)
            kept, regression = select_channels(rows.cov(), layer.out_channels)
            layer.weight.copy_((weight / scale[:, None, None, None])[kept])
            layer.bias.copy_((bias / scale)[kept])
            features, mean = outputs[:, kept], rows.mean(1)
            decoder, offset = scale[:, None] * regression, scale * (mean - regression @ mean[kept])

    def forward(self, images: Tensor) -> list[Tensor]:
        features, levels = normalize_for_imagenet(images).contiguous(memory_format=torch.channels_last), []
        for index, layer in zip(LAYER_INDICES, self.layers, strict=True):
            features = layer(_pool_input(index, features)).relu_()
            if index in OUTPUT_INDICES:
                levels.append(features)
        return levels

    def _read_layer(self, index: int, device: torch.device) -> list[Tensor]:
        """Return a layer's weight and bias. Most of the file is the classifier, which is never read."""
        with report_invalid_weights(self.weights_path, "VGG-16"), safe_open(self.weights_path, "pt") as file:
            return [file.get_tensor(f"features.{index}.{key}").to(device, torch.float32) for key in ("weight", "bias")]


def select_channels(covariance: Tensor, count: int) -> tuple[list[int], Tensor]:
    """Greedily choose `count` of C channels. Return them, and the (C, count) regression of all channels on them."""
    identity = torch.eye(len(covariance), device=covariance.device)
    if count == len(covariance):
        return list(range(count)), identity
    covariance = covariance + RIDGE * identity
    residual, kept = covariance.double(), list[int]()
    for _ in range(count):
        explained_variance = residual.square().sum(0) / residual.diagonal().clamp(min=1e-9)
        kept.append(best := int(explained_variance.argmax()))
        residual = residual - residual[best].outer(residual[best]) / residual[best, best]
    return kept, torch.linalg.solve(covariance[kept][:, kept], covariance[kept]).T


def _pool_input(index: int, features: Tensor) -> Tensor:
    return F.max_pool2d(features, 2) if index in POOLED_INPUT_INDICES else features

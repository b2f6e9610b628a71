"""A frozen ImageNet ResNet-18, whose features make small discriminators effective from the first steps."""

from itertools import pairwise
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from guidegan_cli.hub import download_backbone, report_invalid_weights


def resolve_backbone_path(name: str, config_key: str) -> Path:
    """Return a local file, or a Hugging Face repository's cached weights. `config_key` is the key that holds `name`."""
    if name.lower().endswith(".safetensors"):
        return Path(name).expanduser()
    remedy = f'Use a copy of its model.safetensors with `set="{config_key}=FILE.safetensors"`'
    if config_key == "backbone":
        remedy += ', or train without one, more slowly, with `set="backbone=none"`'
    return download_backbone(name, f"{remedy}.")


def normalize_for_imagenet(images: Tensor) -> Tensor:
    """Apply ImageNet's normalization to images in [-1, 1], apart from its differences between channels."""
    return (images + 0.1) * 2.2


class ResidualBlock(nn.Module):
    """ResNet's basic block, with batch normalization folded into its convolutions. Widening it halves the size."""

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        stride = channels // in_channels
        self.conv1, self.conv2 = nn.Conv2d(in_channels, channels, 3, stride, 1), nn.Conv2d(channels, channels, 3, 1, 1)
        self.downsample = nn.Sequential(*[nn.Conv2d(in_channels, channels, 1, stride)] if stride > 1 else [])

    def forward(self, features: Tensor) -> Tensor:
        return self.conv2(self.conv1(features).relu_()).add_(self.downsample(features)).relu_()


class ResNetBackbone(nn.Module):
    """Maps (N, 3, H, W) in [-1, 1] to standardized features at 1/4, 1/8 and 1/16 resolution.

    It does not use torchvision's class, which would add seconds of imports to loading a model that contains it.
    """

    channels = (64, 128, 256)
    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(3, self.channels[0], 7, 2, 3), nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True))
        first, *others = (
            nn.Sequential(ResidualBlock(inputs, outputs), ResidualBlock(outputs, outputs))
            for inputs, outputs in pairwise([self.channels[0], *self.channels])
        )
        self.stages = nn.ModuleList([nn.Sequential(stem, first), *others])
        self.requires_grad_(False)
        self.register_buffer("mean", torch.zeros(sum(self.channels), 1, 1))
        self.register_buffer("scale", torch.ones(sum(self.channels), 1, 1))

    @classmethod
    def from_file(cls, weights_path: Path) -> Self:
        """Read a ResNet-18 under the tensor names of torchvision and timm."""
        backbone = cls()
        with report_invalid_weights(weights_path, "ResNet-18"):
            tensors = load_file(weights_path)
            for name, layer in backbone.stages.named_modules():
                if isinstance(layer, nn.Conv2d):
                    layer.load_state_dict(_fuse_batch_norm(tensors, _get_stored_name(name)))
        return backbone

    @torch.no_grad()
    def initialize_from_data(self, images: Tensor) -> None:
        stds, means = zip(*(torch.std_mean(level, (0, 2, 3)) for level in self._run_stages(images)), strict=True)
        self.mean.copy_(torch.cat(means)[:, None, None])
        # Channels that these images barely activate must not be amplified into noise.
        self.scale.copy_(1 / torch.cat([std + 0.25 * std.mean() + 1e-6 for std in stds])[:, None, None])

    def forward(self, images: Tensor) -> list[Tensor]:
        means, scales = self.mean.split(self.channels), self.scale.split(self.channels)
        levels = zip(self._run_stages(images), means, scales, strict=True)
        return [torch.addcmul(-mean * scale, features, scale) for features, mean, scale in levels]

    def _run_stages(self, images: Tensor) -> list[Tensor]:
        features = [normalize_for_imagenet(images)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[1:]


def _get_stored_name(layer_name: str) -> str:
    """Return torchvision's name for a convolution in `ResNetBackbone.stages`."""
    if layer_name == "0.0.0":
        return "conv1"
    stage, suffix = layer_name.split(".", 1)
    return f"layer{int(stage) + 1}.{suffix.removeprefix('1.') if stage == '0' else suffix}"


def _fuse_batch_norm(tensors: dict[str, Tensor], conv_name: str) -> dict[str, Tensor]:
    norm_name = conv_name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    mean, variance, gain, bias = (
        tensors[f"{norm_name}.{key}"].float() for key in ("running_mean", "running_var", "weight", "bias")
    )
    fused = fuse_conv_bn_weights(tensors[f"{conv_name}.weight"].float(), None, mean, variance, 1e-5, gain, bias)
    return dict(zip(("weight", "bias"), fused, strict=True))

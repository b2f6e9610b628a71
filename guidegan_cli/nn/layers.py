"""Small building blocks."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

LEAKY_RELU_SLOPE = 0.2

type PaddingMode = Literal["zeros", "replicate"]


def scale_channels(channel_counts: Iterable[int], width: float) -> list[int]:
    return [max(2, round(count * width)) for count in channel_counts]


def count_parameters(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def apply_leaky_relu_(features: Tensor) -> Tensor:
    return F.leaky_relu(features, LEAKY_RELU_SLOPE, inplace=True)


def upsample_2x(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")


def downsample_2x(features: Tensor) -> Tensor:
    """Low-pass before subsampling: a strided convolution would alias fine detail into regular patterns."""
    return F.avg_pool2d(features, 4, 2, 1, count_include_pad=False)


def normalize_channels(features: Tensor) -> Tensor:
    """Standardize each pixel over its channels, which unlike instance norm holds in any tile."""
    pixels = features.permute(0, 2, 3, 1)
    with torch.autocast(features.device.type, enabled=False):  # Autocast would promote the result to float32.
        return F.layer_norm(pixels, pixels.shape[-1:]).permute(0, 3, 1, 2)


class KernelLinear(nn.Conv2d):
    """A linear layer on (N, C) whose weight is stored as a 1×1 kernel, so that Muon trains it."""

    def __init__(self, in_features: int, out_features: int, gain: float = 1) -> None:
        super().__init__(in_features, out_features, 1)
        _initialize_conv(self, gain)

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features, self.weight.flatten(1), self.bias)


class _ReplicatePaddedConv2d(nn.Conv2d):
    """A 3×3 convolution that pads by concatenation under `torch.compile`, which mishandles `F.pad`'s gradient."""

    def forward(self, features: Tensor) -> Tensor:
        if not (self.training and torch.compiler.is_compiling()):
            return super().forward(features)
        for dim in (2, 3):
            features = torch.cat([features.narrow(dim, 0, 1), features, features.narrow(dim, -1, 1)], dim)
        return torch.conv2d(features, self.weight, self.bias, self.stride)


def make_conv2d(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    stride: int = 1,
    gain: float = 1,
    padding_mode: PaddingMode = "zeros",
) -> nn.Conv2d:
    """Return a same-padded convolution, initialized to scale leaky-ReLU features by `gain`."""
    conv_class = _ReplicatePaddedConv2d if (padding_mode, kernel_size) == ("replicate", 3) else nn.Conv2d
    padding = (kernel_size - stride + 1) // 2
    conv = conv_class(in_channels, out_channels, kernel_size, stride, padding, padding_mode=padding_mode)
    _initialize_conv(conv, gain)
    return conv


def make_padded_conv2d(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1, gain: float = 1
) -> nn.Conv2d:
    """Replicate the edges. Zero padding reveals a crop's border, from which a generator learns to draw a frame."""
    return make_conv2d(in_channels, out_channels, kernel_size, stride, gain, padding_mode="replicate")


def _initialize_conv(conv: nn.Conv2d, gain: float) -> None:
    nn.init.normal_(conv.weight, std=gain * (1.5 / conv.weight[0].numel()) ** 0.5)
    assert conv.bias is not None
    nn.init.zeros_(conv.bias)


class _ClampWithGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        clamped = values.clamp(-1, 1)
        context.save_for_backward(values - clamped)
        return clamped

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (excess,) = context.saved_tensors
        return gradient * (excess * gradient >= 0)


def clamp_with_gradient(values: Tensor) -> Tensor:
    """Clamp to [-1, 1]. Clamped values receive only the gradients that lead back into the range.

    Under tanh or a plain clamp, a saturated image gets no gradient and stays saturated. A straight-through gradient
    instead lets the discriminator drive the weights to infinity.
    """
    return _ClampWithGradient.apply(values)

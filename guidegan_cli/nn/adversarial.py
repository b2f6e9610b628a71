"""The logistic GAN losses, and the parts of a discriminator on a frozen backbone, after Projected GAN (Sauer, 2021)."""

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.distributed_rng import sample_sharded_normal
from guidegan_cli.nn.layers import LEAKY_RELU_SLOPE, make_conv2d
from guidegan_cli.ops.image import crop_randomly

JITTER_PIXELS = 8
INSTANCE_NOISE_STD = 0.02


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """−log D(real) − log(1 − D(fake))."""
    return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()


def adversarial_loss(fake_logits: Tensor) -> Tensor:
    """−log D(fake), the non-saturating form."""
    return F.softplus(-fake_logits).mean()


def perturb_images(images: Tensor) -> Tensor:
    """Shift and add noise to what a discriminator is about to see."""
    # A random shift keeps the backbone's strides from imprinting their grid on the generator's outputs.
    crops = crop_randomly(images, images.shape[2] - JITTER_PIXELS + 1)
    # Without instance noise, any trace of texture on a flat background identifies a fake, and learning stops.
    # It is sampled as NHWC because randn_like is slow on a channels-last tensor.
    noise = sample_sharded_normal(len(crops), *crops.shape[2:], crops.shape[1], device=crops.device)
    return crops + INSTANCE_NOISE_STD * noise.permute(0, 3, 1, 2)


def make_projected_heads() -> list[nn.Module]:
    """Return one head for the pixels, and one for each level of `ResNetBackbone`."""
    fine, middle, coarse = ResNetBackbone.channels
    return [
        _make_head([(3, 16, 4, 2), (16, 32, 4, 4), (32, 32, 3, 2)]),
        _make_head([(fine, 48, 2, 2), (48, 48, 3, 2)]),
        _make_head([(middle, 64, 3, 1), (64, 64, 3, 2)]),
        _make_head([(coarse, 96, 3, 1), (96, 96, 3, 2)]),
    ]


def _make_head(layers: list[tuple[int, int, int, int]]) -> nn.Sequential:
    """Each row is a convolution's input channels, output channels, kernel size and stride."""
    blocks = (
        nn.Sequential(spectral_norm(make_conv2d(*layer)), nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))
        for layer in layers
    )
    return nn.Sequential(*blocks, spectral_norm(make_conv2d(layers[-1][1], 1, 1)))

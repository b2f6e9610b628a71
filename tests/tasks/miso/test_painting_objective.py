"""The distribution objective of the `painting` generator."""

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timm.models.vision_transformer import VisionTransformer
from torch.testing import assert_close

import guidegan_cli
from guidegan_cli.errors import GuideganError
from guidegan_cli.nn.backbone import normalize_for_imagenet
from guidegan_cli.tasks.miso.distribution.losses import detail_loss, outline_loss
from guidegan_cli.tasks.miso.networks.vit import VitBackbone
from tests.helpers.cli import run_cli


def test_features_are_the_normalized_patch_tokens_of_the_whole_network(vit_file):
    network, tokens, images = (
        VisionTransformer(64, embed_dim=64, num_heads=1, num_classes=0),
        [],
        torch.rand(2, 3, 64, 64),
    )
    network.load_state_dict(load_file(vit_file))
    for index in (2, 5, 8):
        network.blocks[index].register_forward_hook(lambda _, __, output: tokens.append(output[:, 1:]))
    network(normalize_for_imagenet(images))
    actual = [level.flatten(2).mT for level in VitBackbone(vit_file, 64)(images)]
    assert_close(actual, [F.layer_norm(each, [64]) for each in tokens], atol=1e-4, rtol=0)


def test_other_weights_are_rejected_by_name(backbone_file):
    with pytest.raises(GuideganError, match=r"resnet18\.safetensors: cannot be loaded as ViT/16"):
        VitBackbone(backbone_file, 64)


def test_outline_loss_ignores_palette_and_fine_texture_but_not_layout():
    inputs = F.interpolate(torch.randn(2, 1, 8, 8).sign(), 64).expand(-1, 3, -1, -1)
    checkerboard = (torch.arange(64)[:, None] + torch.arange(64)) % 2
    recolored = inputs * torch.tensor([0.9, 0.6, 0.8])[:, None, None] + 0.3 * checkerboard
    assert outline_loss(recolored, inputs) == pytest.approx(0, abs=0.01)
    assert outline_loss(-inputs, inputs) == pytest.approx(2, abs=0.01)  # the same edges, and opposite brightness


def test_detail_loss_is_the_fraction_of_fine_variance_that_comes_from_the_input():
    inputs, noise = torch.randn(2, 8, 3, 64, 64)
    for fraction in (0, 0.36, 1):
        images = fraction**0.5 * inputs + (1 - fraction) ** 0.5 * noise
        assert detail_loss(images, inputs) == pytest.approx(fraction, abs=0.02)


def test_preset_trains_both_generators_and_keeps_the_encoder(miso_dataset, backbone_file, vit_file):
    keys = [f"backbone={backbone_file}", f"transformer_backbone={vit_file}", "network.size=32", "batch_size=2"]
    options = [argument for key in keys for argument in ("--set", key)]
    run_cli("train", "miso", "--preset", "monet", "--data", miso_dataset, "--steps", 2, "--out", "run", *options)
    initial, trained = guidegan_cli.load("painting", "cpu").model.a, guidegan_cli.load("run", "cpu").model
    assert len(trained.domains) == 2
    for networks in trained.domains.values():
        assert_close(networks.encoder.state_dict(), initial.encoder.state_dict())
        assert not torch.equal(networks.generator.stem.weight, initial.generator.stem.weight)

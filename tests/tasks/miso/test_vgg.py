from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torchvision.models.vgg import cfgs, make_layers

from guidegan_cli.nn.backbone import normalize_for_imagenet
from guidegan_cli.tasks.miso.networks.vgg import OUTPUT_INDICES, VggBackbone, select_channels


def compute_channel_cosines(vgg_file, width):
    """Return each level's cosines between the backbone's channels and those of torchvision's VGG-16."""
    images, layers = torch.rand(4, 3, 64, 64) * 2 - 1, make_layers(cfgs["D"][:11])
    layers.load_state_dict({key.removeprefix("features."): value for key, value in load_file(vgg_file).items()})
    backbone = VggBackbone(vgg_file, width)
    backbone.initialize_from_data(images)
    with torch.no_grad():
        expected = [layers[: index + 2](normalize_for_imagenet(images)) for index in OUTPUT_INDICES]
    pairs = zip(backbone(images), expected, strict=True)
    rows = ([F.normalize(x.transpose(0, 1).flatten(1)) for x in pair] for pair in pairs)
    return [actual @ reference.T for actual, reference in rows]


def test_full_width_channels_are_multiples_of_torchvisions(vgg_file):
    for cosines in compute_channel_cosines(vgg_file, 1):
        active = cosines.diagonal()[cosines.diagonal() > 0]
        assert len(active) > 0.7 * len(cosines) and active.min() > 0.999


def test_pruning_redundant_channels_loses_nothing(vgg_file):
    halves = {key: value[: len(value) // 2] for key, value in load_file(vgg_file).items()}
    save_file({key: torch.cat([half, 0.5 * half]) for key, half in halves.items()}, "redundant.safetensors")
    levels = compute_channel_cosines(Path("redundant.safetensors"), 0.5)
    assert [len(cosines) for cosines in levels] == [32, 64, 128, 256]
    # Each of the full network's channels is a multiple of a kept one, unless it is never active.
    assert all(cosines.amax(0).quantile(0.3) > 0.999 for cosines in levels)


@pytest.mark.parametrize("seed", range(5))
def test_selected_channels_reconstruct_low_rank_features(seed):
    rng = np.random.default_rng(seed)
    rows = torch.tensor(rng.normal(size=(12, 4)) @ rng.normal(size=(4, 500)), dtype=torch.float32)
    kept, regression = select_channels(rows.cov(), 4)
    assert len(set(kept)) == 4
    torch.testing.assert_close(regression @ rows[kept], rows, atol=0.01, rtol=0)

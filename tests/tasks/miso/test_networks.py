import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.testing import assert_close

from guidegan_cli.nn.backbone import ResNetBackbone
from guidegan_cli.nn.layers import count_parameters
from guidegan_cli.nn.noise import compute_noise_pattern
from guidegan_cli.tasks.miso.networks.fast_encoder import FastEncoder
from guidegan_cli.tasks.miso.networks.fast_generator import FastGenerator
from guidegan_cli.tasks.miso.networks.painting_encoder import PaintingEncoder
from guidegan_cli.tasks.miso.networks.painting_generator import PaintingGenerator
from guidegan_cli.tasks.miso.networks.paper import PaperEncoder, PaperGenerator, make_patch_discriminator


def trace_shapes(layers, features):
    return [tuple((features := layer(features)).shape[1:]) for layer in layers]


def test_the_paper_generator_is_table_2():
    generator = PaperGenerator(7)
    assert count_parameters(generator) == 10_982_691
    rows = [(96, 32, 32), (192, 16, 16), *[(384, 8, 8)] * 4, (192, 16, 16), (96, 32, 32), (3, 32, 32)]
    assert trace_shapes(generator.layers[:-1], torch.randn(1, 10, 32, 32)) == rows


@pytest.mark.parametrize(("levels", "millions"), [(5, 11.16), (4, 2.76)])
def test_the_paper_discriminators_are_table_1(levels, millions):
    discriminator = make_patch_discriminator(levels)
    assert round(count_parameters(discriminator) / 1e6, 2) == millions
    rows = [(64 << level, 32 >> level, 32 >> level) for level in range(levels)]
    assert trace_shapes(discriminator, torch.randn(1, 3, 64, 64)) == [*rows, (1, *rows[-1][1:])]
    for block in discriminator[:-1]:
        assert torch.linalg.matrix_norm(block[0].weight.detach().flatten(1), 2) == pytest.approx(1, abs=0.1)


def test_the_paper_encoder_has_bicyclegans_size():
    assert round(count_parameters(PaperEncoder(7)) / 1e6, 2) == 1.34


@pytest.mark.parametrize("kind", [PaperEncoder, FastEncoder, PaintingEncoder])
def test_encoders_give_a_mean_and_a_log_variance(kind):
    assert [part.shape for part in kind(7, 0.25)(torch.randn(2, 3, 64, 64))] == [(2, 7), (2, 7)]


@pytest.mark.parametrize("kind", [PaperGenerator, FastGenerator, PaintingGenerator])
def test_content_encoded_once_serves_many_styles(kind):
    generator, image, styles = kind(7, 0.25).eval(), torch.randn(1, 3, 32, 48), torch.randn(3, 7)
    one_by_one = torch.cat([generator(image, style[None]) for style in styles])
    assert one_by_one.shape == (3, 3, 32, 48)
    assert_close(generator.decode(generator.encode(image), styles), one_by_one, atol=1e-4, rtol=0)


def measure_style_effect(generator, side):
    image = torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)).repeat(2, 1, side // 32, side // 32)
    first, second = generator.eval()(image, torch.tensor([[1.0], [-1]]).expand(2, 7)).detach()
    return (first - second).abs().mean().item()


def test_the_papers_style_enters_only_through_the_zero_padding():
    generator = PaperGenerator(7, 0.1)
    assert measure_style_effect(generator, 64) > 0.01
    generator.layers[0][0] = nn.Conv2d(10, 10, 7, 1, 3, padding_mode="reflect")
    assert measure_style_effect(generator, 64) < 1e-4


def test_the_fast_style_is_as_strong_in_a_large_image():
    generator = FastGenerator(7, 0.25)
    assert measure_style_effect(generator, 512) == pytest.approx(measure_style_effect(generator, 128), rel=0.1)


def test_the_fast_generator_cannot_see_the_inputs_mean_color():
    generator, image, style = FastGenerator(7, 0.25).eval(), torch.randn(1, 3, 32, 32), torch.randn(1, 7)
    tint = torch.tensor([0.3, -0.2, 0.1])[:, None, None]
    assert_close(generator(image + tint, style), generator(image, style), atol=1e-4, rtol=0)


@pytest.mark.parametrize("noisy_levels", range(5))
def test_a_level_without_noise_draws_none_and_trains_no_gain_but_keeps_the_shape(noisy_levels):
    generator, image, style = FastGenerator(7, 0.25, noisy_levels), torch.randn(1, 3, 32, 32), torch.randn(1, 7)
    assert torch.equal(generator(image, style), generator(image, style)) == (noisy_levels == 0)
    generator(image, style).sum().backward()
    assert all(weight.grad is not None for weight in generator.parameters())
    assert generator.state_dict().keys() == FastGenerator(7, 0.25).state_dict().keys()


def test_a_styles_noise_is_distributed_like_the_noise_in_training():
    noise = compute_noise_pattern(torch.randn(4, 8) * torch.tensor([[0], [0.1], [1], [10]]))
    assert_close(noise.std((1, 2, 3)), torch.ones(4), atol=0.02, rtol=0)


def test_the_folded_backbone_computes_torchvisions_features(backbone_file):
    from torchvision.models import resnet18
    from torchvision.models.feature_extraction import create_feature_extractor

    reference = resnet18().eval()
    reference.load_state_dict(load_file(backbone_file))
    images = torch.rand(2, 3, 64, 64) * 2 - 1
    expected = create_feature_extractor(reference, ["layer1", "layer2", "layer3"])((images + 0.1) * 2.2)
    assert_close(ResNetBackbone.from_file(backbone_file)(images), list(expected.values()), atol=1e-3, rtol=1e-3)

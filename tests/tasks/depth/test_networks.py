import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from guidegan_cli.config.conditioning import GuidedNetworkConfig
from guidegan_cli.nn.feature_transform import BidirectionalTransform, FeatureTransform
from guidegan_cli.tasks.depth.grid import TileLayout
from guidegan_cli.tasks.depth.hole_filling import fill_holes
from guidegan_cli.tasks.depth.resampling import resize_bicubic, sample_centers, sample_corners
from guidegan_cli.tasks.depth.upsamplers import FastUpsampler
from tests.helpers.cli import run_cli_json


def test_paper_has_the_authors_size_and_settings():
    record = run_cli_json("train", "depth", "--preset", "nyu", "--arch", "paper", "--dry-run")
    assert record["parameters"]["generator"] == 47_912_897 - 206_024  # less the layers that they never use
    config = record["config"]
    assert (config["epochs"], config["batch_size"], config["lambdas"]) == (500, 2, {"l1": 1, "rmse": 0})
    assert (config["optimiser"]["lr"], config["optimiser"]["betas"]) == (0.0002, [0.5, 0.999])


@torch.no_grad()
def test_the_exchange_follows_the_formula_and_reads_features_from_before():
    exchange = BidirectionalTransform(FeatureTransform(3, 5), FeatureTransform(5, 3))
    image, guide = torch.randn(2, 3, 4, 4), torch.randn(2, 5, 4, 4)
    cases = zip(exchange(image, guide), exchange.children(), (image, guide), (guide, image), strict=True)
    for found, layer, own, other in cases:
        x = own.numpy()
        normal = (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), ddof=1, keepdims=True) + 1e-5)
        assert np.allclose(found, layer.gamma(other).numpy() * normal + layer.beta(other).numpy(), atol=1e-5)


def test_both_directions_of_every_exchange_reach_the_output():
    small, guide = torch.rand(1, 1, 8, 8) + 1, torch.rand(1, 3, 32, 32)
    upsampler = FastUpsampler(GuidedNetworkConfig(width=0.5))
    network, inputs = upsampler.network, upsampler.prepare_inputs(small, 255 * guide, None)[2:]
    network(*inputs).square().sum().backward()
    exchanges = [module for module in network.modules() if isinstance(module, BidirectionalTransform)]
    assert len(exchanges) == 3
    assert all(weight.grad.any() for each in exchanges for weight in each.parameters() if weight.dim() == 4)
    assert all(weight.grad is not None for weight in network.parameters())


@given(st.tuples(st.integers(2, 40), st.integers(2, 40)))
def test_bicubic_is_pillows_up_and_down(size):
    depth = np.random.default_rng(0).random((12, 17), np.float32)
    expected = Image.fromarray(depth).resize(size[::-1], Image.Resampling.BICUBIC)
    assert np.allclose(resize_bicubic(torch.tensor(depth)[None, None], size)[0, 0], expected, atol=1e-5)


@given(st.tuples(st.integers(12, 99), st.integers(17, 99)))
def test_a_grid_enlarges_as_pillow_does(size):
    depth, grid = torch.rand(1, 1, 12, 17), TileLayout.from_sizes(size, (12, 17)).make_grid("cpu")
    for kind in ("bicubic", "bilinear"):
        expected = Image.fromarray(depth[0, 0].numpy()).resize(size[::-1], Image.Resampling[kind.upper()])
        assert np.allclose(getattr(grid, f"sample_{kind}")(depth)[0, 0], expected, atol=1e-4)


@given(st.integers(1, 32), st.integers(1, 45))
def test_point_protocols_take_the_stated_pixels(scale, count):
    maps = torch.rand(1, 1, 2 * scale, count * scale)
    assert torch.equal(sample_corners(maps, (2, count)), maps[..., scale - 1 :: scale, scale - 1 :: scale])
    assert torch.equal(sample_centers(maps, (2, count)), maps[..., scale // 2 :: scale, scale // 2 :: scale])


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.integers(0, 7))
def test_hole_filling_preserves_valid_depth_and_its_range(height, width, holed, levels):
    depth, known = torch.rand(1, 1, height, width) + 1, torch.rand(1, 1, height, width) > holed
    known[..., -1, -1] = True
    samples, bounds = fill_holes(depth * known, torch.rand(1, 3, height, width), levels)
    filled, greatest = samples[:, :1], bounds[:, 1:]
    assert torch.equal(filled[known], depth[known])
    assert depth[known].min() - 1e-5 <= filled.min()
    assert (filled <= greatest + 1e-5).all() and greatest.max() <= depth[known].max() + 1e-5


def test_a_shadow_takes_the_depth_of_the_surface_whose_color_it_has():
    depth, colors = torch.full((1, 1, 32, 64), 3.0), torch.zeros(1, 3, 32, 64)
    depth[..., 37:], colors[..., 37:] = 1, 0.6
    holed = depth.clone()
    holed[..., 17:38] = 0
    assert torch.allclose(fill_holes(holed, colors)[0][:, :1], depth, atol=0.05)

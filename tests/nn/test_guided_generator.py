"""Each variant of the paper's generator is what it says."""

from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from guidegan_cli.config.conditioning import ConditioningConfig
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.evaluation.ablation import TABLES
from guidegan_cli.nn.feature_transform import AdaIN, ConditionalInstanceNorm, FeatureTransform, Transform
from guidegan_cli.nn.guided_generator import GuidedGenerator
from guidegan_cli.nn.guided_layouts import PatchDiscriminator, ResNetLayout, UNetLayout
from guidegan_cli.registry import get_task
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.training import TINY_PAIRED

VARIANTS = {name: conditioning_config for table in TABLES.values() for name, conditioning_config in table.items()}
VARIANTS["decoder-uft-2"] = {"location": "decoder-decoder", "conditioning": "uft", "layers": 2}
UNUSED_PARAMETER_COUNT = 206_024  # the authors' last transformation of the guide


def count_generator_parameters(task, preset=None, **conditioning_config):
    config = resolve_config(task, preset, {"arch": "paper", "network": conditioning_config})
    module_class = get_task(task).training_module.load()  # Imported first, or its constants would be meta tensors.
    with torch.device("meta"):
        return config, module_class.build_model(config).count_parameters()["generator"]


def generator(layout=ResNetLayout, **conditioning_config):
    return GuidedGenerator(layout(0.06), 1, 3, 2, ConditioningConfig(**conditioning_config))


def make_inputs(side=32):
    return torch.randn(1, 1, side, side), torch.randn(1, 3, side, side)


def capture_outputs(modules, network, *arguments):
    """Return what these modules give, in the order in which they run."""
    seen = []
    hooks = [module.register_forward_hook(lambda _, __, output: seen.append(output)) for module in modules]
    network(*arguments)
    for hook in hooks:
        hook.remove()
    return seen


@pytest.mark.parametrize(
    ("conditioning", "millions", "rate"),
    [
        ("input-concat", 45.590, 0.002),
        ("feature-concat", 47.664, 0.002),
        ("uft", 47.526, 0.002),
        ("bft", 47.913, 0.0002),
    ],
)
def test_table_1s_sizes_and_learning_rates(conditioning, millions, rate):
    config, count = count_generator_parameters("depth", conditioning=conditioning)
    assert round((count + UNUSED_PARAMETER_COUNT * (conditioning == "bft")) / 1e6, 3) == millions
    assert config.optimizer.lr == rate
    assert count_generator_parameters("pose", conditioning=conditioning)[0].optimizer.lr == 0.0002
    chosen = {"arch": "paper", "network": {"conditioning": conditioning}, "optimiser": {"lr": 0.5}}
    assert resolve_config("depth", None, chosen).optimizer.lr == 0.5


@pytest.mark.parametrize(
    ("task", "preset", "authors", "batch", "size"),
    [
        ("pose", "deepfashion", 47_972_483, 8, 256),
        *(("texture", f"texture-{name}", 54_516_499, 256, 128) for name in ("shoes", "handbags", "clothes")),
    ],
)
def test_presets_have_the_authors_sizes_and_settings(task, preset, authors, batch, size):
    config, count = count_generator_parameters(task, preset)
    assert (count + UNUSED_PARAMETER_COUNT, config.batch_size, config.network.size, config.epochs) == (
        authors,
        batch,
        size,
        100,
    )
    assert (config.optimizer.lr, config.optimizer.betas) == (0.0002, (0.9, 0.999))
    assert {name: weight for name, weight in config.lambdas if weight} == {"adv": 1, "l1": 100}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("layout", "side"), [(ResNetLayout, 32), (UNetLayout, 128)])
def test_every_variant_reads_both_inputs_and_uses_all_its_weights(variant, layout, side):
    network, (image, guide) = generator(layout, **VARIANTS[variant]), make_inputs(side)
    output = network(image.requires_grad_(), guide.requires_grad_())
    output.square().sum().backward()
    assert output.shape == (1, 2, side, side)
    assert image.grad.any() and guide.grad.any()
    assert all(weight.grad is not None for weight in network.parameters())


@torch.no_grad()
def test_bft_is_the_supplements_figure_2_at_every_level():
    network, (image, guide) = generator(), make_inputs()
    found = network(image, guide)

    def apply_transform(x, layer, other):
        normal = (x - x.mean((2, 3), keepdim=True)) / (x.var((2, 3), keepdim=True) + 1e-5).sqrt()
        return layer.gamma(other) * normal + layer.beta(other)

    for level, exchange in enumerate(network.bft_layers):
        x, g = network.input_layers[level](image), network.guide_layers[level](guide)
        image, guide = (
            apply_transform(x, exchange.input_transform, g),
            apply_transform(g, exchange.guide_transform, x) if level < 3 else None,
        )
    image = network.trunk(image)
    for layer in network.input_decoder:
        image = F.instance_norm(layer(image))
    assert_close(found, network.head(image), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("conditioning_config", "depends"),
    [
        ({}, True),
        ({"conditioning": "uft"}, False),
        ({"conditioning": "feature-concat"}, False),
        ({"location": "encoder-decoder"}, False),
        ({"location": "decoder-decoder"}, True),
        ({"location": "decoder-decoder", "conditioning": "uft"}, False),
    ],
)
def test_the_guides_features_depend_on_the_input_only_in_bft(conditioning_config, depends):
    network, (image, guide) = generator(**conditioning_config), make_inputs()
    layers = [*network.guide_layers, *network.guide_decoder]
    first, second = (capture_outputs(layers, network, each, guide) for each in (image, image.flip(2)))
    assert all(map(torch.equal, first, second)) != depends


@pytest.mark.parametrize(
    ("conditioning_config", "sides"),
    [
        *(({"layers": count}, [32, 16, 8, 4][:count]) for count in (1, 2, 3, 4)),
        ({"layers": "last"}, [4]),
        ({"location": "decoder-decoder"}, [4, 8, 16, 32]),
        ({"location": "encoder-decoder", "layers": 2}, [4, 8]),
        ({"conditioning": "input-concat"}, []),
    ],
)
def test_the_input_is_transformed_at_the_stated_levels(conditioning_config, sides):
    network = generator(**conditioning_config)
    layers = [each.input_transform for each in (*network.bft_layers, *network.decoder_bft_layers)]
    seen = capture_outputs([layer for layer in layers if isinstance(layer, Transform)], network, *make_inputs())
    assert [maps.shape[-1] for maps in seen] == sides


@pytest.mark.parametrize("location", ["decoder-decoder", "encoder-decoder"])
def test_the_inputs_encoder_is_unguided_when_its_decoder_is_guided(location):
    network, (image, guide) = generator(location=location), make_inputs()
    first, second = (capture_outputs([network.trunk], network, image, each)[0] for each in (guide, -guide))
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("name", "kind"), [("ft", FeatureTransform), ("cin", ConditionalInstanceNorm), ("adain", AdaIN)]
)
@torch.no_grad()
def test_cin_and_adain_are_constant_over_space_and_ft_is_not(name, kind):
    layer = generator(transformation=name).bft_layers[0].input_transform
    assert type(layer) is kind
    features, other = torch.randn(1, 4, 8, 8), 50 * torch.randn(1, 4, 8, 8) + 20
    result = layer(features, other)
    # With one γ and one β, each channel is a straight line of what it was.
    straight = [
        abs(np.corrcoef(x.flatten(), y.flatten())[0, 1]) > 0.9999 for x, y in zip(features[0], result[0], strict=True)
    ]
    assert straight == [name != "ft"] * 4
    assert not torch.allclose(result, layer(features, -other))
    if name == "adain":
        assert_close(torch.std_mean(result, (2, 3)), torch.std_mean(other, (2, 3)), rtol=1e-4, atol=1e-3)


def test_the_discriminator_sees_70_pixels():
    discriminator, image = PatchDiscriminator(3, 0.1), torch.randn(1, 3, 128, 128, requires_grad=True)
    local = torch.nn.Sequential(*(layer for layer in discriminator if not isinstance(layer, torch.nn.InstanceNorm2d)))
    local(image)[0, 0, 7, 7].backward()
    assert image.grad[0].any(0).any(0).sum() == 70


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["--set", "network.conditioning=uft"], "Add --arch paper"),
        (["--arch", "paper", "--set", "network.conditioning=input-concat", "--set", "network.layers=2"], "no layers"),
        (["--arch", "paper", "--set", "network.layers=5"], "network.layers"),
        (["--arch", "paper", "--set", "network.size=64"], "multiple of 128"),
    ],
)
def test_settings_that_would_do_nothing_are_rejected(settings, message):
    assert message in get_error_line("train", "texture", "--dry-run", *settings, status=2)


def test_ablate_scores_each_variant_as_eval_does_and_reuses_its_runs(depth_dataset):
    command = ["ablate", "depth", "--data", depth_dataset, "--width", 0.03, "--steps", 1, "--set", "data.crop=[32, 32]"]
    record = run_cli_json(*command, "--table", 2, "--seeds", 2)
    assert [row["variant"] for row in record["rows"]] == ["bft", "decoder-decoder", "encoder-decoder"]
    row = record["rows"][1]
    assert run_cli_json("info", row["runs"][1])["network"]["location"] == "decoder-decoder"
    alone = run_cli_json(
        "eval", "depth", "--model", row["runs"][1], "--data", depth_dataset, "--scale", 16, "--protocol", "corner"
    )
    assert row["by_seed"]["rmse"][1] == alone["metrics"]["rmse"] != row["by_seed"]["rmse"][0]
    assert row["deviations"]["rmse"] == pytest.approx(np.std(row["by_seed"]["rmse"], ddof=1))
    shared = Path("runs/ablate-depth/bft-seed0/model.safetensors")
    written = shared.stat().st_mtime_ns
    lines = run_cli(*command).stdout.splitlines()
    assert [line.split()[0] for line in lines[1:]] == [*TABLES["1"], "bicubic"]
    assert shared.stat().st_mtime_ns == written
    assert "cannot change network.width" in get_error_line(*command, "--width", 0.05, status=2)


def test_ablate_takes_pose_and_rejects_before_training_what_it_cannot_score(pose_dataset, depth_dataset, offline):
    record = run_cli_json(
        "ablate",
        "pose",
        "--data",
        pose_dataset,
        "--table",
        2,
        "--steps",
        1,
        *TINY_PAIRED,
        "--set",
        "network.width=0.03",
    )
    assert [set(row["metrics"]) for row in record["rows"]] == [{"l1", "ssim"}] * 3
    Path("only/train").parent.mkdir()
    Path("only/train").symlink_to(depth_dataset / "train")
    assert "no test frames" in get_error_line("ablate", "depth", "--data", "only", "--out", "none")
    assert not Path("none").exists()

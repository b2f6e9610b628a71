"""The distribution objective, the `semantic` networks, and the choice of a recipe."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.optimize import minimize
from torch.testing import assert_close

import guidegan_cli
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.errors import UsageError
from guidegan_cli.tasks.miso.distribution import losses
from guidegan_cli.tasks.miso.networks import semantic_encoder
from guidegan_cli.tasks.miso.options import MisoOptions
from guidegan_cli.tasks.miso.predictor import MisoPredictor
from guidegan_cli.tasks.miso.training import MisoTrainingModule
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.trainer import Trainer
from tests.helpers.training import assert_same_tensors, make_dataset, run_step


def resolve_tiny_config(root, backbone_file, **overrides):
    settings = {"network": {"size": 32, "width": 0.25}, "backbone": str(backbone_file), "data": {"root": str(root)}}
    return resolve_config("miso", None, settings | overrides)


def make_initialized_trainer(config):
    trainer = Trainer(make_dataset(config), torch.device("cpu"), DistributedContext())
    trainer.initialize_weights()
    return trainer


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({}, ("semantic", "distribution")),
        ({"backbone": "none"}, ("color", "cycle")),
        ({"lambdas": {"cycle": 5}}, ("color", "cycle")),
        ({"network": {"brush": [True, False]}}, ("color", "cycle")),
        ({"style_loss": "none"}, ("color", "cycle")),
        ({"objective": "perceptual"}, ("painting", "perceptual")),
        ({"init": "painting"}, ("painting", "distribution")),
        ({"init": "monet", "backbone": "none"}, ("painting", "cycle")),
        ({"arch": "paper"}, ("color", "cycle")),
    ],
)
@pytest.mark.parametrize("preset", [None, "cat2dog"])
def test_settings_select_the_recipe_that_reads_them(preset, overrides, expected):
    config = resolve_config("miso", preset, overrides)
    assert (config.network.generator, config.objective) == expected


def test_conflicting_recipe_is_rejected():
    with pytest.raises(UsageError, match="needs a backbone"):
        resolve_config("miso", None, {"objective": "distribution", "backbone": "none"})
    with pytest.raises(UsageError, match='does not work with the generator "semantic"'):
        resolve_config("miso", None, {"objective": "cycle", "network": {"generator": "semantic"}})


def test_patch_classifier_minimizes_the_ridge_logistic_loss():
    positives, negatives = torch.randn(4, 3, 5, 5) + 0.5, 2 * torch.randn(4, 3, 5, 5)
    rows = torch.cat([positives, negatives]).permute(0, 2, 3, 1).reshape(-1, 3).numpy()
    labels = np.repeat([1, -1], 100)

    def compute_loss(weights):
        margins = labels * (rows @ weights[:3] + weights[3])
        return np.logaddexp(0, -margins).mean() + semantic_encoder.CLASSIFIER_RIDGE / 2 * weights @ weights

    actual = semantic_encoder.fit_patch_classifier(positives, negatives).numpy()
    assert actual == pytest.approx(minimize(compute_loss, np.zeros(4)).x, abs=1e-3)


def test_style_ignores_patches_of_the_other_domain():
    encoder, images = semantic_encoder.SemanticEncoder(None, 4), torch.rand(512, 3, 16, 32)
    features, others = ([torch.randn(512, 64 * n, 4 // n, 8 // n) for n in (1, 2, 4)] for _ in range(2))
    features[-1][:, :32, :, 0] += 3  # Only the left patch is specific to the domain.
    others[-1][:, :32] -= 1
    features[-1][:, :32, :, 1] -= 1
    encoder.initialize_from_data(images, features, others)
    new_left, new_right = images.clone(), images.clone()
    new_left[:, 0, :, :16] = new_right[:, 0, :, 16:] = -1
    original, left, right = (encoder.encode_features(x, features)[0] for x in (images, new_left, new_right))
    assert original.square().mean().item() == pytest.approx(1, abs=0.05)
    assert (right - original).abs().median() < 0.2 * (left - original).abs().median()


def test_preservation_loss_exempts_specific_regions():
    inputs, specificity = torch.zeros(1, 3, 8, 8), torch.ones(1, 1, 1, 1)
    floor = losses.MIN_PRESERVATION_WEIGHT
    assert losses.preservation_loss(inputs + 0.5, inputs, specificity).item() == pytest.approx(0.5 * floor)
    assert losses.preservation_loss(inputs + 0.5, inputs, 0 * specificity).item() == pytest.approx(0.5 * (1 + floor))


def test_preservation_loss_exempts_a_sketch():
    sketch = torch.ones(1, 3, 16, 16)
    sketch[..., 8] = -1
    loss = losses.preservation_loss(sketch - 1, sketch, torch.zeros(1, 1, 1, 1))
    assert loss.item() == pytest.approx(losses.MIN_PRESERVATION_WEIGHT)


def test_self_similarity_allows_a_change_of_appearance_but_not_of_layout():
    features, (rotation, _) = torch.randn(2, 8, 4, 4), torch.linalg.qr(torch.randn(8, 8))
    restyled = 3 * torch.einsum("kc,nchw->nkhw", rotation, features) + 1
    assert losses.self_similarity_loss(restyled, features) < 1e-5
    assert losses.self_similarity_loss(features.flip(3), features) > 0.2


def test_reverse_direction_trains_in_its_fraction_of_the_steps(miso_dataset, backbone_file):
    trainer = make_initialized_trainer(resolve_tiny_config(miso_dataset, backbone_file, shares={"reverse": 0.25}))
    model, changes = trainer.module.model, []
    for _ in range(5):
        before = [networks.generator.stem.weight.clone() for networks in (model.a, model.b)]
        run_step(trainer)
        changes.append(
            [not torch.equal(x, y.generator.stem.weight) for x, y in zip(before, (model.a, model.b), strict=True)]
        )
    assert changes == [[True, True], [False, True], [False, True], [False, True], [True, True]]


def test_small_images_lower_the_working_size(miso_dataset, backbone_file):
    side = Image.open(next((miso_dataset / "trainA").iterdir())).height
    for size, expected in ((32, min(2, side / 32)), (128, 1)):
        config = resolve_tiny_config(miso_dataset, backbone_file, network={"size": size})
        assert make_dataset(config).model_spec.network.max_scale == pytest.approx(expected)


def test_semantic_generator_has_no_effect_beyond_its_receptive_radius():
    generator = MisoTrainingModule.build_model(resolve_config("miso", None, {})).eval().b.generator
    images, style = torch.rand(1, 3, 32, 512).requires_grad_(), torch.randn(1, 8)
    generator(images, style)[..., :16].sum().backward()
    influence = images.grad.abs().amax((0, 1, 2))
    assert influence[16 + generator.receptive_radius :].max() < 1e-5 * influence.max()


def test_state_resumes_exactly_and_init_supplies_the_backbone(miso_dataset, backbone_file, semantic_run, tmp_path):
    resumed, source = (
        make_initialized_trainer(resolve_tiny_config(miso_dataset, backbone_file, init=init, seed=1))
        for init in ("", str(semantic_run))
    )
    initial_backbone = guidegan_cli.load(semantic_run, "cpu").model.backbone
    assert_close(source.module.discriminator.backbone.state_dict(), initial_backbone.state_dict())
    run_step(source)
    source.save_state(tmp_path / "state.safetensors")
    resumed.load_state(tmp_path / "state.safetensors")
    for trainer, name in ((source, "expected"), (resumed, "actual")):
        run_step(trainer)
        trainer.save_state(tmp_path / name)
    assert_same_tensors(tmp_path / "actual", tmp_path / "expected")


def test_trained_model_translates_both_ways_and_takes_a_reference(miso_dataset, semantic_run, photo):
    translator, reference = guidegan_cli.load(semantic_run, "cpu"), next((miso_dataset / "trainB").iterdir())
    outputs = [translator.translate(photo, **options)[0] for options in ({}, {"style": reference}, {"to": "a"})]
    assert {output.size for output in outputs} == {(150, 100)}
    assert len({output.tobytes() for output in outputs}) == 3


def test_video_keeps_colors_without_fixed_statistics(semantic_run, photo):
    predictor = MisoPredictor(guidegan_cli.load(semantic_run, "cpu").model, MisoOptions(keep_colors=True))
    frame = Image.open(photo)
    assert np.array_equal(predictor.calibrate_shot(0, iter([frame]))(frame), next(predictor.predict(frame)))

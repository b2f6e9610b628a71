"""The step as a whole, against the method written out directly."""

import torch
import torch.nn.functional as F
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.tasks.miso.networks.discriminators import MultiScaleDiscriminator
from guidegan_cli.tasks.miso.objective import MisoLoss
from guidegan_cli.tasks.miso.training import MisoTrainingModule
from tests.helpers.training import make_module


def run_paper_step(**settings):
    config = resolve_config(
        "miso", "cat2dog", {"arch": "paper", "batch_size": 2, "network": {"width": 0.1, "size": 32}, **settings}
    )
    model, discriminator = MisoTrainingModule.build_model(config), MultiScaleDiscriminator(0.1).eval()
    images = torch.rand(2, 2, 3, 32, 32) * 2 - 1
    torch.manual_seed(1)
    return model, discriminator, images, dict(MisoLoss(config, model, discriminator).iter_phase_losses(*images))


def test_the_paper_step_is_the_five_losses_in_both_directions():
    model, discriminator, images, phases = run_paper_step()
    torch.manual_seed(1)
    posteriors, encoded, drawn = [], [], []
    for side, real in zip(model.domains.values(), images, strict=True):
        mean, log_variance = side.encoder(real)
        posteriors.append(Normal(mean, log_variance.exp().sqrt()))
        encoded.append(posteriors[-1].rsample())
        drawn.append(torch.randn(2, 7))
    expected = dict.fromkeys(["adv", "info", "cycle", "kl", "lat", "discriminator"], 0)
    for this, other in ((0, 1), (1, 0)):
        generate, encode = model.domains[this].generator, model.domains[this].encoder
        fakes = generate(images[other], encoded[this]), generate(images[other], drawn[this])
        for head in discriminator.heads[2 * this : 2 * this + 2]:
            for fake in fakes:
                believed, real = head(fake).sigmoid(), head(images[this]).sigmoid()
                expected["adv"] += -believed.log().mean()
                expected["discriminator"] += -real.log().mean() - (1 - believed).log().mean()
        mean, log_variance = encode(fakes[0])
        expected["info"] += 0.07 * -Normal(mean, log_variance.exp().sqrt()).log_prob(encoded[this]).mean()
        there = model.domains[other].generator(images[this], encoded[other])
        expected["cycle"] += 10 * F.l1_loss(generate(there, encoded[this]), images[this])
        expected["kl"] += 0.01 * kl_divergence(posteriors[this], Normal(0, 1)).sum(1).mean()
        expected["lat"] += F.l1_loss(encode(fakes[1])[0], drawn[this])
    ours = {name: weight * value for losses in phases.values() for name, (weight, value) in losses.items()}
    assert_close(ours, expected, rtol=1e-4, atol=1e-5)


def test_the_latent_term_trains_the_generator_alone():
    model, _, _, phases = run_paper_step()
    phases["generator"]["lat"][1].backward()
    assert all(weight.grad is None or not weight.grad.any() for weight in model.a.encoder.parameters())
    assert any(weight.grad.any() for weight in model.a.generator.parameters())


def test_milo_can_be_dropped_or_replaced_by_self_reconstruction():
    assert set(run_paper_step(style_loss="none")[3]["generator"]) == {"adv", "cycle", "kl", "lat"}
    model, _, images, phases = run_paper_step(style_loss="self-reconstruction")
    assert set(phases["generator"]) == {"adv", "self", "cycle", "kl", "lat"}
    torch.manual_seed(1)
    expected = 0
    for side, real in zip(model.domains.values(), images, strict=True):
        mean, log_variance = side.encoder(real)
        expected += F.l1_loss(side.generator(real, Normal(mean, log_variance.exp().sqrt()).rsample()), real)
        torch.randn(2, 7)  # the step draws its random styles here
    assert_close(phases["generator"]["self"], (10.0, expected))


def test_a_one_way_step_trains_nothing_of_the_other_direction():
    model, discriminator, _, phases = run_paper_step(shares={"reverse": 1e-9})
    phases["discriminator"]["discriminator"][1].backward()
    assert [next(head.parameters()).grad is not None for head in discriminator.heads] == [False, False, True, True]
    phases["generator"]["cycle"][1].backward()
    assert all(weight.grad is None for weight in model.a.parameters())
    assert any(weight.grad.any() for weight in model.b.generator.parameters())


def test_drawn_styles_hold_the_backbones_pca_features_and_not_the_flattest_images(miso_dataset, backbone_file):
    settings = {"network": {"size": 32, "width": 0.25}, "backbone": str(backbone_file), "drop_flattest": 0.8}
    settings |= {"traits": 1, "matching": {"traits": 2}}
    task = make_module(resolve_config("miso", "cat2dog", {**settings, "data": {"root": str(miso_dataset)}}))
    task.initialize_from_data()
    losses = dict(task.iter_phase_losses(task.preprocess_batch(task.dataset.get_batch(0, range(4)))))["generator"]
    task.finalize_model(task.model.eval())
    assert losses["traits"][0] == 2 and losses["traits"][1] > 0 and losses["reading"][1] > 0
    images = task._reference_images[1]
    contrast = F.avg_pool2d(images, 2).std((2, 3)).mean(1)
    traits = task.discriminator.feature_pcas[1](
        task.discriminator.backbone(images[contrast.argsort()[-len(images) // 5 - 1 :]])[-1]
    )
    assert (task.model.b.style_bank[:, -1] - traits).abs().amin(0).max() < 1e-3

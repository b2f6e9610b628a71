"""What a GPU needs of a training step, checked without one."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.nn.layers import make_conv2d
from guidegan_cli.training.compilation import iter_callable_modules
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.trainer import Trainer
from tests.helpers.cli import run_cli
from tests.helpers.training import (
    TINY_DEPTH,
    assert_same_tensors,
    make_dataset,
    run_step,
)


class Copies(TorchDispatchMode):
    """Notes each copy between devices for which the CPU would wait."""

    def __init__(self):
        super().__init__()
        self.blocking = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if function is torch.ops.aten._to_copy.default and result.device != args[0].device:
            self.blocking += [] if kwargs.get("non_blocking") else [result.shape]
        return result


def test_a_step_neither_reads_from_its_device_nor_waits_for_it(make_trainer, monkeypatch):
    """The meta device holds no values, so reading one fails, as does mixing its tensors with the CPU's."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)  # its fused kernel knows real devices only
    trainer = make_trainer("meta")
    with Copies() as copies:
        losses = run_step(trainer)
    assert {loss.device.type for loss in losses.values()} == {"meta"}
    assert copies.blocking == []


class HostOperations(TorchDispatchMode):
    """Records each operation that takes or returns a CPU tensor, which a CUDA graph would not replay."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        if any(isinstance(value, torch.Tensor) and value.is_cpu for value in tree_leaves([args, result])):
            self.names.append(str(function))
        return result


@pytest.mark.parametrize("preset", [None, "painting", "monet"])
def test_a_capturable_step_never_uses_the_host(miso_dataset, backbone_file, vgg_file, vit_file, monkeypatch, preset):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    data = {"root": str(miso_dataset), "input_size": None, "reference_size": None, "max_brightness_gain": 1.5}
    backbones = {"backbone": str(backbone_file), "perceptual_backbone": str(vgg_file)}
    backbones["transformer_backbone"] = str(vit_file)
    config = resolve_config("miso", preset, {"data": data, "network": {"size": 64, "width": 0.125}, **backbones})
    trainer = Trainer(make_dataset(config), torch.device("meta"), DistributedContext())
    run_step(trainer)  # The first steps are eager, and copy the constants.
    batch = trainer.prepare_batch(trainer.dataset.get_batch(1, trainer.rows))
    with HostOperations() as operations:
        trainer.run_phases(batch)
    assert trainer.module.is_capturable
    assert [name for name in operations.names if not name.startswith("profiler.")] == []


def test_every_step_variant_is_free_of_host_operations(make_trainer, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.optim.Adam, "step", lambda _: None)
    trainer = make_trainer("meta")
    trainer.module.progress, steps_by_variant = 0.5, {}
    for trainer.module.step in range(10):
        steps_by_variant[trainer.module.get_step_variant()] = trainer.module.step
    for trainer.step in steps_by_variant.values():
        batch = trainer.prepare_batch(trainer.dataset.get_batch(trainer.step, trainer.rows))
        trainer.run_phases(batch)  # The first steps are eager, and copy the constants.
        with HostOperations() as operations:
            trainer.run_phases(batch)
        assert [name for name in operations.names if not name.startswith("profiler.")] == []


def test_compiling_reaches_every_weight(make_trainer):
    for part in make_trainer("cpu").module.networks.values():
        assert {id(each) for network in iter_callable_modules(part) for each in network.parameters()} == set(
            map(id, part.parameters())
        )


def test_compiler_failure_falls_back_to_eager(depth_dataset, monkeypatch):
    def raise_compiler_error(*_):
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=raise_compiler_error))
    options = ["train", "depth", "--data", depth_dataset, "--steps", 2, *TINY_DEPTH]
    run_cli(*options, "--out", "plain")
    with torch.compiler.set_stance("default"):
        assert "continues without it" in run_cli(*options, "--set", "compile=true", "--out", "compiled").stderr
    assert_same_tensors("plain/state.safetensors", "compiled/state.safetensors")


def test_the_compilers_edge_padding_is_torchs(monkeypatch):
    layer, features = make_conv2d(2, 3, padding_mode="replicate"), torch.randn(2, 2, 5, 4)
    expected = layer(features)
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)
    torch.testing.assert_close(layer(features), expected)

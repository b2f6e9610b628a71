"""A task that is defined outside the package trains, saves and translates through `register_task` alone."""

from typing import ClassVar

import numpy as np
import torch
from PIL import Image
from torch import nn

from guidegan_cli.config.base import BaseConfig, TrainConfig
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.inference.predictor import Predictor
from guidegan_cli.media.handlers import MediaHandler
from guidegan_cli.nn.model import Model
from guidegan_cli.registry import EntryPoint, TaskSpec, register_task
from guidegan_cli.training.module import TrainingModule
from tests.helpers.cli import run_cli_json


class DoubleConfig(TrainConfig):
    arch_defaults: ClassVar = {
        "fast": {
            "batch_size": 8,
            "precision": "float32",
            "optimiser": {"lr": 0.1, "betas": (0.5, 0.9), "decay_share": 1},
        }
    }


class DoubleDataset(TrainingDataset):
    def __len__(self):
        return 8

    def describe(self):
        return "8 numbers."

    def get_batch(self, step, rows):
        return [torch.tensor(rows).float()]


class DoubleModel(Model):
    task, spec_class = "double", BaseConfig

    def __init__(self, spec):
        super().__init__(spec)
        self.gain = nn.Parameter(torch.zeros(()))


class DoubleTrainingModule(TrainingModule):
    def __init__(self, config, dataset, device):
        super().__init__(config, dataset, device)
        self.model = self.build_model(config)
        self.networks = {"regression": self.model}

    @classmethod
    def build_model(cls, config):
        return DoubleModel(BaseConfig())

    def iter_phase_losses(self, batch):
        yield "regression", {"error": (1, (self.model.gain * batch[0] - 2 * batch[0]).square().mean())}

    def render_samples(self, model):
        return Image.new("RGB", (1, 1))


def write_array(values, output):
    with output.stage() as path:
        np.save(path, values)


class DoublePredictor(Predictor):
    input_handler = MediaHandler(
        input_suffixes={".npy"},
        output_suffixes={".npy"},
        read=np.load,
        write=write_array,
        render_preview=Image.fromarray,
        get_output_suffix=lambda path: path.suffix,
    )

    def predict(self, source):
        yield source * self.model.gain.item()


def test_registered_task_trains_and_translates():
    register_task(
        TaskSpec(
            name="double",
            summary="multiplication by 2",
            layouts=("any directory",),
            config=EntryPoint(f"{__name__}:DoubleConfig"),
            dataset=EntryPoint(f"{__name__}:DoubleDataset"),
            training_module=EntryPoint(f"{__name__}:DoubleTrainingModule"),
            model=EntryPoint(f"{__name__}:DoubleModel"),
            predictor=EntryPoint(f"{__name__}:DoublePredictor"),
        )
    )
    model = run_cli_json("train", "double", "--data", ".", "--steps", 100, "--device", "cpu")["model"]
    np.save("depth.npy", [1.5, 4000])
    (output,) = run_cli_json("translate", "depth.npy", "--model", model, "--out", ".")["results"][0]["outputs"]
    assert np.allclose(np.load(output), [3, 8000], rtol=0.01)

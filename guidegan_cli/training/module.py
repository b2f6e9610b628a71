"""The base class of a task's losses and training-only networks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor, nn

from guidegan_cli.config.base import TrainConfig
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.nn.model import Model

type Losses = dict[str, tuple[float, Tensor]]  # log key: (weight, unweighted scalar)


@dataclass(frozen=True)
class ValidationResult:
    """Scores by log key, of which the first ranks checkpoints and lower is better, and a warning for the user."""

    scores: dict[str, float]
    warning: str | None = None


class TrainingModule[Config: TrainConfig, Dataset: TrainingDataset[Any], TaskModel: Model[Any]](ABC):
    """What a task adds to the training loop.

    A step has one or more phases, such as `discriminator` and `generator`, each with its own optimizer. A subclass
    builds `model` and `networks` in `__init__`, and moves them to `device`.

    Attributes:
        metric_description: What the first validation score measures, as a sentence for the report.
        metric_tolerance: That score's relative noise. An earlier checkpoint is kept only if it is better by more.
        model: The model being trained.
        networks: The module that each phase updates, by the phase's name.
        is_capturable: Whether `iter_phase_losses` runs the same kernels at every step of one `get_step_variant`,
            without using the host.
        step: The index of the step whose batch `iter_phase_losses` is given.
        progress: The fraction of the run that was complete before that step.
    """

    metric_description: ClassVar[str] = ""
    metric_tolerance: float = 0
    model: TaskModel
    networks: dict[str, nn.Module]
    is_capturable = False
    step = 0
    progress = 0.0

    def __init__(self, config: Config, dataset: Dataset, device: torch.device) -> None:
        self.config, self.dataset, self.device = config, dataset, device

    @classmethod
    @abstractmethod
    def build_model(cls, config: Config) -> TaskModel:
        """Return an untrained model, without reading data or downloading anything."""

    def initialize_from_data(self) -> None:
        """Set whatever a new run derives from the data. By default, only check that a batch can be read."""
        self.dataset.get_batch(0, range(1))

    def initialize_losses(self) -> None:  # noqa: B027 (an optional hook)
        """Set whatever a new run derives from its initial weights, which `init` may have replaced."""

    def iter_calibration_batches(self, example_count: int) -> Iterator[list[Tensor]]:
        """Yield the run's first batches, preprocessed, until they hold `example_count` examples or one epoch."""
        rows = range(self.config.batch_size)
        for step in range(ceil(min(example_count, len(self.dataset)) / len(rows))):
            yield self.preprocess_batch([tensor.to(self.device) for tensor in self.dataset.get_batch(step, rows)])

    def get_running_statistics(self) -> list[Tensor]:
        """Return the buffers that a step updates linearly from its examples, to be averaged over the processes."""
        return []

    def get_step_variant(self) -> str:
        """Return a name for the computation of `step`, if the task alternates between several."""
        return ""

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        """Finish preparing a batch once it is on the training device."""
        return batch

    @abstractmethod
    def iter_phase_losses(self, batch: list[Tensor]) -> Iterator[tuple[str, Losses]]:
        """Yield each phase's name and losses. The loop updates that phase's parameters before it resumes this."""

    def finalize_model(self, model: TaskModel) -> None:  # noqa: B027 (an optional hook)
        """Fill in the buffers that only inference reads, in a copy of the EMA model that is about to be saved."""

    @abstractmethod
    def render_samples(self, model: TaskModel) -> Image.Image:
        """Return an image grid of a finalized model's results."""

    def validate(self, model: TaskModel) -> ValidationResult:
        """Score a finalized model deterministically. With no scores, a run keeps its latest checkpoint."""
        return ValidationResult({})

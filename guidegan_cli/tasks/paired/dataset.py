"""The base class of the datasets that are read one example at a time."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.data.sampling import get_shuffled_index
from guidegan_cli.tasks.paired.config import PairedConfig


class PairedDataset[Config: PairedConfig](TrainingDataset[Config]):
    @abstractmethod
    def get_example(self, index: int, rng: np.random.Generator) -> list[Tensor]:
        """Return an augmented example as a batch of one, in its most compact form."""

    def get_batch(self, step: int, rows: range) -> list[Tensor]:
        seed = self.config.seed
        examples = [
            self.get_example(get_shuffled_index(position, len(self), seed), np.random.default_rng([seed, position, 1]))
            for position in self.get_positions(step, rows)
        ]
        return [torch.cat(tensors) for tensors in zip(*examples, strict=True)]

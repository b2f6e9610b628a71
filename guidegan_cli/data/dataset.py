"""The base class of a task's training data."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from torch import Tensor

from guidegan_cli.config.base import TrainConfig


class TrainingDataset[Config: TrainConfig](ABC):
    """Finds a task's training files, and makes batches of them on the CPU.

    A subclass lists its files in `__init__`, and decodes them on demand. It holds no network, so loader workers start
    quickly.
    """

    def __init__(self, config: Config) -> None:
        self.config = config
        self.root = Path(config.data.root).expanduser()

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of examples in an epoch."""

    @abstractmethod
    def describe(self) -> str:
        """Return a sentence that gives the example counts."""

    @abstractmethod
    def get_batch(self, step: int, rows: range) -> list[Tensor]:
        """Return the given rows of a step's batch.

        The result depends only on `config.seed`, `step` and `rows`. That makes resuming exact, and makes the batch
        independent of the number of processes that share it.
        """

    def get_file_groups(self) -> list[Sequence[Path]]:
        """Return the files by which a resumed run recognizes this dataset, with one group for each role."""
        return []

    def iter_resume_candidates(self, model_spec: Mapping[str, Any] | None) -> Iterator[Self]:
        """Yield the readings of these files that could continue a run whose model has `model_spec`, likeliest first."""
        yield self

    def get_positions(self, step: int, rows: range) -> list[int]:
        """Return the rows' positions in the run's stream of examples."""
        return [step * self.config.batch_size + row for row in rows]

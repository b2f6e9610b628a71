"""What `guidegan_cli.evaluate` and `guidegan_cli.ablate` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

type Metrics = dict[str, float]


@dataclass(frozen=True)
class FailedExample:
    input: str
    error: str


@dataclass(frozen=True, kw_only=True)
class EvaluationResult:
    """The scores of some models and of the task's baselines, on the same examples.

    Attributes:
        title: What was scored, in a phrase.
        images: The number of examples that were scored.
        models: Each model's metrics, by the name under which it was given.
        baselines: The metrics of methods that use no model.
        details: How the scores were computed, such as the protocol or the seed.
        notes: The same, in sentences.
        failed: The examples that could not be scored.
        files: The image grids and the per-example scores that were written to `out`.
    """

    title: str
    images: int
    models: dict[str, Metrics]
    baselines: dict[str, Metrics]
    details: dict[str, Any]
    notes: list[str]
    failed: list[FailedExample]
    files: list[Path]

    @property
    def metrics(self) -> Metrics:
        """The first model's metrics."""
        return next(iter(self.models.values()))


@dataclass(frozen=True, kw_only=True)
class AblationRow:
    """One variant. `metrics` are means over the seeds, and `deviations` are sample standard deviations."""

    variant: str
    parameters: int
    lr: float
    epoch_seconds: float
    test_seconds: float
    metrics: Metrics
    deviations: Metrics
    by_seed: dict[str, list[float]]
    runs: list[Path]


@dataclass(frozen=True)
class AblationResult:
    rows: list[AblationRow]
    evaluation: EvaluationResult

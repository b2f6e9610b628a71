"""What `guidegan_cli.train` reports and returns."""

from dataclasses import dataclass
from pathlib import Path

from guidegan_cli.config.base import TrainConfig


@dataclass(frozen=True, kw_only=True)
class TrainingProgress:
    """What the `progress` callback receives after each step.

    Attributes:
        fraction: The completed part of the run, from 0 to 1.
        losses: The latest line of `metrics.jsonl`: each loss, unweighted and averaged over the log interval.
        validation: The latest validation scores. The first ranks checkpoints, and lower is better.
    """

    step: int
    fraction: float
    seconds_left: float
    images_per_second: float
    losses: dict[str, float]
    validation: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class DryRunResult:
    """The resolved configuration, and the parameter count of each kind of network."""

    config: TrainConfig
    parameters: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class TrainingResult(DryRunResult):
    """A finished or stopped run.

    Attributes:
        model: The path of the model file, which is in the run directory.
        report: The path of `report.html`.
        steps: The number of completed steps.
        kept_step: The step of the saved model, which had the best validation score.
        interrupted: Whether the run was stopped before its end.
    """

    model: Path
    report: Path
    steps: int
    kept_step: int
    interrupted: bool

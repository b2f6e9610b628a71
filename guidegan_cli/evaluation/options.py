"""The options of `evaluate` that several tasks share."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, field_validator

from guidegan_cli.config.base import RawConfig, TrainConfig
from guidegan_cli.config.options import BaseOptions, Seed
from guidegan_cli.errors import suggest_choice

MAX_SAMPLE_COUNT = 50_000


def _split_names(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


class EvaluationOptions(BaseOptions):
    """The base of each task's options.

    Attributes:
        ablation_overrides: The configuration under which the bFT supplement trained this task's ablations.
    """

    ablation_overrides: ClassVar[RawConfig] = {}

    data: Path | None = None
    out: Path | None = None

    @classmethod
    def from_ablation_config(cls, config: TrainConfig) -> Self:
        """Return the options that score an ablation's runs as the supplement does."""
        return cls(data=Path(config.data.root))


class ImageEvaluationOptions(EvaluationOptions):
    """The options of a task whose outputs are images.

    Attributes:
        metric_names: The task's metrics, in the order of the results.
        ablation_metrics: Those that an ablation reports.
    """

    metric_names: ClassVar[tuple[str, ...]]
    ablation_metrics: ClassVar[tuple[str, ...]] = ()

    data: Path
    metrics: Annotated[tuple[str, ...], BeforeValidator(_split_names)] = ()
    sample: Annotated[int, Field(ge=1, le=MAX_SAMPLE_COUNT)] = 100
    seed: Seed = 0

    @classmethod
    def from_ablation_config(cls, config: TrainConfig) -> Self:
        return cls(data=Path(config.data.root), metrics=cls.ablation_metrics)

    def get_requested_metrics(self) -> list[str]:
        return [name for name in self.metric_names if name in self.metrics or not self.metrics]

    @field_validator("metrics")
    @classmethod
    def _check_metric_names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in cls.metric_names:
                raise ValueError(f"this task has no metric '{name}'. {suggest_choice(name, cls.metric_names)}")
        return names

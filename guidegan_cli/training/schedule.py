"""A run's length, and the learning-rate schedule that follows from it."""

from dataclasses import dataclass
from math import ceil, inf

from guidegan_cli.config.base import OptimizerConfig, TrainConfig

FINAL_LR_FACTOR = 0.05
MIN_MILESTONE_INTERVAL = 256  # steps


@dataclass(frozen=True)
class RunLength:
    """A run ends at whichever limit it reaches first. An unset limit is infinite."""

    steps: float
    seconds: float

    @classmethod
    def from_config(cls, config: TrainConfig, example_count: int) -> "RunLength":
        epoch_steps = ceil(config.epochs * example_count / config.batch_size) if config.epochs else inf
        return cls(min(config.steps or inf, epoch_steps), 60 * (config.minutes or inf))

    def get_progress(self, step: int, seconds: float) -> float:
        """Return the completed fraction of the run, from 0 to 1."""
        return min(1, max(step / self.steps, seconds / self.seconds))


def get_lr_factor(config: OptimizerConfig, step: int, progress: float) -> float:
    """Return the learning rates' multiplier: a linear warmup, a plateau, and a linear decay."""
    decay = min(1, (1 - progress) / config.decay_fraction) if config.decay_fraction else 1
    return min((step + 1) / config.warmup_steps, FINAL_LR_FACTOR + (1 - FINAL_LR_FACTOR) * decay)


def is_milestone(step: int) -> bool:
    """Return whether `step` is a fixed validation step, of which there are four in each doubling of the run."""
    return step % max(MIN_MILESTONE_INTERVAL, (1 << step.bit_length()) // 8) == 0

"""The training loop: steps, logging and checkpoints, until the run ends or is stopped."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from threading import Event

import torch
from torch import Tensor

from guidegan_cli.training.jsonl_log import TIMING_KEYS
from guidegan_cli.training.loader import BatchLoader
from guidegan_cli.training.results import TrainingProgress
from guidegan_cli.training.run_directory import RunDirectory
from guidegan_cli.training.schedule import is_milestone
from guidegan_cli.training.tensorboard import ScalarWriter
from guidegan_cli.training.trainer import Trainer
from guidegan_cli.training.validation import ValidationRunner

EXIT_SECONDS = 3  # reserved from `minutes` for the interpreter's startup and shutdown
MAX_VALIDATION_TIME_FRACTION = 0.05  # of the run, for validations that the clock triggers


@dataclass(frozen=True)
class LoopControl:
    """The caller's side of a run.

    Attributes:
        start_time: The `time.monotonic()` at which this invocation began, so that setup counts toward `minutes`.
        stop: Set it to save and stop after the current step. The loop sets it if another process stops the run.
        on_progress: Called after each step.
    """

    start_time: float
    stop: Event
    on_progress: Callable[[TrainingProgress], object] | None = None


class TrainingLoop:
    """Rank 0's loop, which keeps the time and writes the run directory."""

    def __init__(self, trainer: Trainer, run: RunDirectory, write_scalars: ScalarWriter, control: LoopControl) -> None:
        self.trainer, self.config, self.run = trainer, trainer.config, run
        self.write_scalars, self.control = write_scalars, control
        self.loader, self.validator = BatchLoader(trainer), ValidationRunner(trainer, run, write_scalars)
        self._time_origin = control.start_time - trainer.seconds
        self._unlogged_losses: list[dict[str, Tensor]] = []
        *_, last_record = {}, *run.metrics_log.read()
        self._logged_losses = {name: value for name, value in last_record.items() if name not in TIMING_KEYS}
        # The first step is saved immediately, which reveals a full disk early and times the final save.
        self._next_save_time = self._next_validation_time = self._validation_seconds = 0.0

    def train(self) -> None:
        trainer, stop = self.trainer, self.control.stop
        with trainer.accelerate(), self.loader:
            first_step, first_step_time = trainer.step, time.monotonic()
            progress = trainer.length.get_progress(trainer.step, self._get_elapsed_seconds()) if first_step else 0
            while True:
                progress, should_stop = trainer.context.sync_step_state(progress, progress >= 1 or stop.is_set())
                if should_stop:
                    break
                self._unlogged_losses.append(trainer.train_step(next(self.loader), progress))
                if trainer.step % self.config.log_every == 0:
                    self._log_losses()
                self._save_if_due()
                progress = self._report_progress((time.monotonic() - first_step_time) / (trainer.step - first_step))
        if progress < 1:
            stop.set()
        validated_steps = [record["step"] for record in self.run.validation_log.read()]
        if trainer.step not in validated_steps or not self.run.model_path.exists():
            self._save_checkpoint(validate=True)

    def _get_elapsed_seconds(self) -> float:
        return time.monotonic() - self._time_origin

    def _is_fixed_validation_step(self) -> bool:
        """A run with no time limit chooses its best model among these steps only, so stopping it changes nothing."""
        step = self.trainer.step
        return step >= self.trainer.length.steps or (not self.config.minutes and is_milestone(step))

    def _report_progress(self, step_seconds: float) -> float:
        """Call `on_progress`, and return the completed fraction, leaving time for one more step and the final save."""
        step, length, elapsed = self.trainer.step, self.trainer.length, self._get_elapsed_seconds()
        fraction = length.get_progress(step, elapsed + step_seconds + self._validation_seconds + EXIT_SECONDS)
        if self.control.on_progress:
            progress = TrainingProgress(
                step=step,
                fraction=fraction,
                seconds_left=max(0, min((length.steps - step) * step_seconds, length.seconds - elapsed)),
                images_per_second=self.config.batch_size / step_seconds,
                losses=self._logged_losses,
                validation=self.validator.latest_scores,
            )
            self.control.on_progress(progress)
        return fraction

    def _log_losses(self) -> None:
        steps, self._unlogged_losses = self._unlogged_losses, []
        if not steps:
            return
        names = dict.fromkeys(name for losses in steps for name in losses)  # A task may alternate between objectives.
        means = {name: torch.stack([step[name] for step in steps if name in step]).mean().item() for name in names}
        if not all(map(isfinite, means.values())):
            raise self.run.make_divergence_error(self.trainer.step)
        # A loss that these steps did not compute keeps its last value, so that no key disappears from the log.
        self._logged_losses = self._logged_losses | {name: round(value, 5) for name, value in means.items()}
        timing = {"seconds": round(self._get_elapsed_seconds(), 1), "data_seconds": round(self.loader.wait_seconds, 3)}
        record = {"step": self.trainer.step, **timing, **self._logged_losses}
        self.loader.wait_seconds = 0
        self.run.metrics_log.append(record)
        self.write_scalars("training", record)

    def _save_if_due(self) -> None:
        is_fixed_step, elapsed = self._is_fixed_validation_step(), self._get_elapsed_seconds()
        if is_fixed_step or elapsed >= self._next_save_time:
            self.loader.wait_until_idle()
            self._save_checkpoint(validate=is_fixed_step or elapsed >= self._next_validation_time)

    def _save_checkpoint(self, validate: bool) -> None:
        self._log_losses()
        trainer = self.trainer
        if not trainer.is_finite():
            raise self.run.make_divergence_error(trainer.step)
        trainer.seconds = start_time = self._get_elapsed_seconds()
        if validate:  # The model is written first, so that a finished state is never stored beside an older model.
            self.validator.validate(is_candidate=bool(self.config.minutes) or self._is_fixed_validation_step())
        trainer.save_state(self.run.state_path)
        end_time = self._get_elapsed_seconds()
        self._next_save_time = end_time + self.config.save_every
        if validate:
            # The first validation also loads its images, so the shorter of the last two predicts the next.
            expected_seconds = min(self._validation_seconds, end_time - start_time)
            self._next_validation_time = end_time + expected_seconds / MAX_VALIDATION_TIME_FRACTION
            self._validation_seconds = end_time - start_time

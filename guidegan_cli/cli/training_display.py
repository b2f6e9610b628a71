"""A run's progress: a bar on a terminal, or a line at each tenth of the run in a log."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import TYPE_CHECKING

from rich.progress import BarColumn, TaskProgressColumn, TextColumn

from guidegan_cli.cli.console import console, create_progress_bar, print_message

if TYPE_CHECKING:
    from guidegan_cli.training.results import TrainingProgress


@contextmanager
def show_training_progress() -> Iterator[Callable[[TrainingProgress], None]]:
    last_tenth = 0
    with create_progress_bar(BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)) as bar:
        task_id = bar.add_task("setting up", total=1)

        def update(progress: TrainingProgress) -> None:
            nonlocal last_tenth
            time_left = timedelta(seconds=round(progress.seconds_left))
            parts = [f"step {progress.step}, {progress.images_per_second:.1f} images/s, {time_left} left"]
            parts += [f"validation {name} {value:.4g}" for name, value in islice(progress.validation.items(), 1)]
            bar.update(task_id, completed=progress.fraction, description="; ".join(parts))
            if not console.is_terminal and int(10 * progress.fraction) != last_tenth:
                last_tenth = int(10 * progress.fraction)
                parts.append("losses " + ", ".join(f"{name} {value:.3g}" for name, value in progress.losses.items()))
                print_message(f"{progress.fraction:.0%}: {'; '.join(parts)}")

        yield update

"""The bFT supplement's tables: train each variant of the `paper` generator identically, and score them all."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev
from threading import Event

import torch

from guidegan_cli.checkpoints.serialization import load_model
from guidegan_cli.config.base import RawConfig
from guidegan_cli.config.conditioning import GuidedConfig
from guidegan_cli.config.overrides import merge_configs
from guidegan_cli.devices import move_to_device
from guidegan_cli.errors import GuideganError, UsageError, check_choice, suggest_choice
from guidegan_cli.evaluation.results import AblationResult, AblationRow, Metrics
from guidegan_cli.registry import get_task, list_tasks
from guidegan_cli.training.job import TrainingJob, create_job
from guidegan_cli.training.launch import run_job
from guidegan_cli.training.loop import LoopControl
from guidegan_cli.training.results import TrainingProgress
from guidegan_cli.training.resumption import open_dataset
from guidegan_cli.training.run_directory import RunDirectory

# Each variant's `network` overrides. A variant has the same name in every table, so that tables share its runs.
TABLES: dict[str, dict[str, RawConfig]] = {
    "1": {name: {"conditioning": name} for name in ("input-concat", "feature-concat", "uft", "bft")},
    "2": {"bft": {}} | {name: {"location": name} for name in ("decoder-decoder", "encoder-decoder")},
    "layers": {
        kind if layers == "all" else f"{kind}-{layers}": {"conditioning": kind, "layers": layers}
        for kind in ("uft", "bft")
        for layers in (1, 2, 3, "all")
    },
    "affine": {"bft": {}, "ft-last": {"layers": "last"}}
    | {
        kind if layers == "all" else f"{kind}-last": {"transformation": kind, "layers": layers}
        for kind in ("cin", "adain")
        for layers in ("all", "last")
    },
}


@dataclass(frozen=True)
class _VariantRun:
    variant: str
    job: TrainingJob

    @property
    def name(self) -> str:
        return self.job.run.path.name


class AblationStudy:
    """Every run's configuration is validated before any is trained. Runs that already exist are resumed."""

    def __init__(self, task: str, table: str, seed_count: int, overrides: RawConfig, output_directory: Path) -> None:
        guided_tasks = [spec.name for spec in list_tasks() if issubclass(spec.config.load(), GuidedConfig)]
        if task not in guided_tasks:
            raise UsageError(f"An ablation needs a guided task, not '{task}'. {suggest_choice(task, guided_tasks)}")
        check_choice("table", table, TABLES)
        evaluation = get_task(task).get_evaluation()
        self.evaluator_class, options_class = evaluation.evaluator.load(), evaluation.options.load()
        self.runs = []
        for seed in range(seed_count):
            for variant, network in TABLES[table].items():
                run = RunDirectory(output_directory / f"{variant}-seed{seed}")
                variant_overrides = {"arch": "paper", "seed": seed, "network": network}
                raw_config = merge_configs(options_class.ablation_overrides, overrides, variant_overrides)
                self.runs.append(
                    _VariantRun(variant, create_job(task, None, raw_config, run.path, run.config_path.exists()))
                )
        self.options = options_class.from_ablation_config(self.runs[0].job.config)

    def train(
        self, device: torch.device, stop: Event, on_progress: Callable[[TrainingProgress], object] | None
    ) -> None:
        self.evaluator_class({}, self.options)  # Rejects missing test data before any training.
        for run in self.runs:
            if run_job(run.job, [device], LoopControl(time.monotonic(), stop, on_progress)).interrupted:
                raise GuideganError(f"Stopped and saved {run.job.run.path}. The same command continues from there.")

    def evaluate(self, device: torch.device) -> AblationResult:
        models = {run.name: load_model(run.job.run.model_path) for run in self.runs}
        for model in models.values():
            move_to_device(model, device)
        evaluator = self.evaluator_class(models, self.options)
        result, example_count, rows = evaluator.evaluate(), len(open_dataset(self.runs[0].job.config)), []
        for variant in dict.fromkeys(run.variant for run in self.runs):
            runs = [run for run in self.runs if run.variant == variant]
            config, by_seed = runs[0].job.config, _group_by_metric([result.models[run.name] for run in runs])
            step_seconds = mean(run.job.run.get_seconds_per_step() for run in runs)
            row = AblationRow(
                variant=variant,
                parameters=models[runs[0].name].count_parameters()["generator"],
                lr=config.optimizer.lr,
                epoch_seconds=step_seconds * example_count / config.batch_size,
                test_seconds=mean(evaluator.model_seconds[run.name] for run in runs),
                metrics={metric: mean(values) for metric, values in by_seed.items()},
                deviations={metric: stdev(values) for metric, values in by_seed.items() if len(values) > 1},
                by_seed=by_seed,
                runs=[run.job.run.path for run in runs],
            )
            rows.append(row)
        return AblationResult(rows, result)


def _group_by_metric(scores: Sequence[Metrics]) -> dict[str, list[float]]:
    return {metric: [metrics[metric] for metrics in scores] for metric in scores[0] if metric != "seconds"}

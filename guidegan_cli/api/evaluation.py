"""Scoring models from Python."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from threading import Event
from typing import TypedDict, Unpack

from guidegan_cli.api.environment import preserve_environment
from guidegan_cli.api.models import load
from guidegan_cli.config.options import as_tuple
from guidegan_cli.config.overrides import Overrides, merge_configs, parse_overrides
from guidegan_cli.errors import UsageError, check_range
from guidegan_cli.evaluation.results import AblationResult, EvaluationResult
from guidegan_cli.files.paths import StrPath
from guidegan_cli.progress import ProgressCallback
from guidegan_cli.registry import get_task
from guidegan_cli.training.results import TrainingProgress
from guidegan_cli.training.signals import stop_on_signal

MAX_SEED_COUNT = 100


class EvaluateKeywords(TypedDict, total=False):
    data: StrPath | None
    out: StrPath | None
    metrics: str | Sequence[str] | None
    sample: int | None
    seed: int | None
    to: str | None
    scale: int | None
    protocol: str | None
    masks: StrPath | None
    quality: str | None


@preserve_environment()
def evaluate(
    task: str,
    *,
    model: StrPath | Sequence[StrPath] | None = None,
    device: str | None = None,
    progress: ProgressCallback | None = None,
    **options: Unpack[EvaluateKeywords],
) -> EvaluationResult:
    """Score models on a dataset's test split beside the task's baselines, as `guidegan eval` does.

    Args:
        task: "miso", "pix2pix", "depth", "pose" or "texture".
        model: One model or several, as `load` takes them. The default is the task's built-in model.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is the fastest one present.
        progress: Called after each example.
        data: The dataset. Depth defaults to one sample frame.
        out: A directory for each example's scores and for image grids.
        metrics, sample, seed: For images: which metrics, on how many examples, under which seed.
        to: For MISO: the target domain.
        scale, protocol, masks, quality: For depth: how the input is degraded and upsampled.

    Example:
        >>> guidegan_cli.evaluate("depth", scale=16).metrics["rmse"]
    """
    task_spec = get_task(task)
    evaluation = task_spec.get_evaluation()
    parsed_options = evaluation.options.load().from_keywords(options, subject=f"Evaluating {task}")
    if not (names := model or task_spec.default_model):
        raise UsageError(f"No {task} model is built in. Train one, and name it with `model`.")
    models = {str(name): load(name, device, task=task).model for name in as_tuple(names)}
    return evaluation.evaluator.load()(models, parsed_options).evaluate(progress)


@preserve_environment()
def ablate(
    task: str,
    *,
    data: StrPath,
    table: str | int = "1",
    width: float = 1,
    steps: int | None = None,
    epochs: int | None = None,
    seeds: int = 1,
    set: Overrides | None = None,
    out: StrPath | None = None,
    device: str | None = None,
    progress: Callable[[TrainingProgress], object] | None = None,
    stop: Event | None = None,
) -> AblationResult:
    """Train and score the variants in one of the bFT supplement's tables, as `guidegan ablate` does.

    Args:
        task: "depth", "pose" or "texture".
        data: A dataset with a training and a test split.
        table: "1" (conditioning), "2" (location), "layers" or "affine".
        width: The factor by which the paper's channel counts are scaled.
        seeds: The number of runs of each variant.
        out: The directory of the runs, which are resumed if they exist. The default is `runs/ablate-TASK`.
        steps, epochs, set, device, progress, stop: As for `train`.

    Example:
        >>> rows = guidegan_cli.ablate("depth", data="nyu", width=0.125, steps=2000).rows
    """
    check_range("seeds", seeds, 1, MAX_SEED_COUNT)
    lengths = {key: value for key, value in {"steps": steps, "epochs": epochs}.items() if value is not None}
    overrides = merge_configs(
        parse_overrides({"network.width": width, "data.root": data}), parse_overrides(set), lengths
    )
    if "minutes" in overrides:
        raise UsageError("Variants are compared after equal steps. Give `steps` or `epochs`.")

    from guidegan_cli.devices import select_device
    from guidegan_cli.evaluation.ablation import AblationStudy

    study = AblationStudy(task, str(table), seeds, overrides, Path(out or f"runs/ablate-{task}"))
    selected_device = select_device(device)
    with nullcontext(stop) if stop else stop_on_signal(reraise=True) as stop_event:
        study.train(selected_device, stop_event, progress)
    return study.evaluate(selected_device)

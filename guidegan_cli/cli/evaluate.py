from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.console import print_message, show_progress
from guidegan_cli.cli.output import format_table, run_command

if TYPE_CHECKING:
    from guidegan_cli.evaluation.results import EvaluationResult


def evaluate(
    task: options.Task,
    model: Annotated[
        list[str] | None, Option("--model", metavar="MODEL", help=f"{options.MODEL_HELP} Repeat it to compare models.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="PATH", help="The dataset, whose test split is scored.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="PATH", help="A directory for per-image scores and image grids.")
    ] = None,
    metrics: Annotated[str | None, Option(metavar="NAMES", help="Only these, as in l1,ssim. Default: all.")] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="The number of examples for FID, LPIPS and the like. Default: 100.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed of the sample, styles and patches.")] = None,
    to: options.TargetDomain = None,
    scale: Annotated[
        int | None, Option(metavar="N", help="The upsampling factor. Default: 8.", rich_help_panel=options.DEPTH_GROUP)
    ] = None,
    protocol: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="How the input is made: bicubic, corner, centre, sensor, holes or sparse.",
            rich_help_panel=options.DEPTH_GROUP,
        ),
    ] = None,
    masks: Annotated[
        Path | None,
        Option(
            metavar="PATH",
            help="Depth maps whose holes the protocol 'holes' copies.",
            rich_help_panel=options.DEPTH_GROUP,
        ),
    ] = None,
    quality: options.Quality = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Score models on test data, beside baselines that use no model.

    Example: guidegan eval depth --scale 16

    Example: guidegan eval pose --model runs/bft --model runs/uft --data my-people --out compared
    """
    with run_command(as_json, debug) as printer:
        with show_progress() as progress:
            result = guidegan_cli.evaluate(
                task,
                model=model,
                data=data,
                out=out,
                metrics=metrics,
                sample=sample,
                seed=seed,
                to=to,
                scale=scale,
                protocol=protocol,
                masks=masks,
                quality=quality,
                device=device,
                progress=progress,
            )
        if out:
            print_message(f"Each image's scores are in {result.files[-1]}, beside the image grids.")
        rows = {name: format_metrics(scores) for name, scores in (result.models | result.baselines).items()}
        record = serialize_evaluation(result) | {"metrics": result.metrics, "models": result.models}
        printer.print_result(record, "\n".join([format_table(result.title, rows), *result.notes]))
        raise Exit(1 if result.failed else 0)


def serialize_evaluation(result: EvaluationResult) -> dict[str, Any]:
    failed = [vars(example) for example in result.failed]
    return {**result.details, "images": result.images, "baselines": result.baselines, "failed": failed}


def format_metrics(metrics: Mapping[str, float]) -> dict[str, str]:
    cells = {name.upper(): f"{value:.4g}" for name, value in metrics.items() if name != "seconds"}
    return cells | ({"ms": f"{1000 * metrics['seconds']:.1f}"} if "seconds" in metrics else {})

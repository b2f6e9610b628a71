from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.evaluate import format_metrics, serialize_evaluation
from guidegan_cli.cli.output import format_table, run_command
from guidegan_cli.cli.training_display import show_training_progress
from guidegan_cli.training.signals import stop_on_signal

if TYPE_CHECKING:
    from guidegan_cli.evaluation.results import AblationRow


def ablate(
    guided_task: Annotated[str, Argument(metavar="TASK", help="depth, pose or texture.")],
    data: Annotated[Path, Option(metavar="PATH", help="A dataset with a training and a test split.")],
    table: Annotated[str, Option(metavar="NAME", help="1 (conditioning), 2 (location), layers or affine.")] = "1",
    width: Annotated[float, Option(metavar="X", help="Scale the paper's channel counts. 0.125 suits a CPU.")] = 1,
    steps: options.Steps = None,
    epochs: options.Epochs = None,
    seeds: Annotated[int, Option(metavar="N", help="Train each variant this many times.")] = 1,
    overrides: options.Overrides = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="PATH", help="The runs' directory. Default: runs/ablate-TASK.")
    ] = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Train and score the variants in one of the bFT supplement's tables. Run it again to continue.

    Example: guidegan ablate depth --data nyu --table 1 --width 0.125 --steps 2000 --seeds 3
    """
    with run_command(as_json, debug) as printer:
        with stop_on_signal() as stop, show_training_progress() as progress:
            result = guidegan_cli.ablate(
                guided_task,
                data=data,
                table=table,
                width=width,
                steps=steps,
                epochs=epochs,
                seeds=seeds,
                set=overrides,
                out=out,
                device=device,
                progress=progress,
                stop=stop,
            )
        evaluation, rows = result.evaluation, {row.variant: _format_row(row) for row in result.rows}
        for name, metrics in evaluation.baselines.items():
            rows[name] = format_metrics({metric: value for metric, value in metrics.items() if metric != "seconds"})
        record = {"table": table, "rows": [vars(row) for row in result.rows], **serialize_evaluation(evaluation)}
        printer.print_result(record, format_table(evaluation.title, rows))
        raise Exit(1 if evaluation.failed else 0)


def _format_row(row: AblationRow) -> dict[str, str]:
    cells = {"parameters": f"{row.parameters:,}", "lr": f"{row.lr:g}"}
    cells |= {"s/epoch": f"{row.epoch_seconds:.1f}", "s/test set": f"{row.test_seconds:.1f}"}
    cells |= format_metrics(row.metrics)
    for metric, deviation in row.deviations.items():
        cells[metric.upper()] += f" ± {deviation:.2g}"
    return cells

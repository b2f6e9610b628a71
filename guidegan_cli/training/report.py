"""A run's `report.html`: one self-contained file with its curves, samples and configuration."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from guidegan_cli.config.resolution import dump_toml
from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.files.atomic_write import replace_file
from guidegan_cli.training.jsonl_log import TIMING_KEYS, LogRecord
from guidegan_cli.training.module import TrainingModule
from guidegan_cli.training.run_directory import RunDirectory

MAX_SAMPLE_GRIDS, MAX_CURVE_POINTS = 24, 300
TEMPLATES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


@dataclass(frozen=True)
class Curve:
    name: str
    points: list[tuple[float, float]]  # SVG coordinates, from 0 to 100
    minimum: float
    maximum: float
    latest: float

    @classmethod
    def from_records(cls, name: str, records: list[LogRecord], last_step: float) -> "Curve":
        logged = np.array([(record["step"], record[name]) for record in records if name in record])
        bins = np.array_split(logged, min(len(logged), MAX_CURVE_POINTS))
        steps, values = np.array([rows.mean(0) for rows in bins]).T
        # The untrained model's value would flatten the rest of the curve.
        minimum, maximum = values.min(), values[1:].max() if len(values) > 3 else values.max()
        y = (maximum - values) / (maximum - minimum or 1)
        points = np.column_stack([steps / (last_step or 1), y.clip(-1)]) * 100
        return cls(name, points.round(2).tolist(), minimum, maximum, logged[-1, 1])


def write_report(run: RunDirectory, module: TrainingModule[Any, Any, Any], kept_step: int, warning: str | None) -> None:
    validation_records, samples = run.validation_log.read(), run.list_samples()
    steps, latest = list(samples), validation_records[-1]
    shown_steps = {steps[index] for index in get_evenly_spaced_indices(len(steps), MAX_SAMPLE_GRIDS)}
    shown_steps |= {steps[-1], kept_step} & samples.keys()
    page = TEMPLATES.get_template("report.html").render(
        name=run.path.resolve().name,
        config=module.config,
        config_toml=dump_toml(module.config),
        latest=latest,
        kept_step=kept_step,
        metric_description=module.metric_description,
        tolerance=module.metric_tolerance,
        warning=warning,
        validation=_make_curves(validation_records, latest["step"]),
        losses=_make_curves(run.metrics_log.read(), latest["step"]),
        samples={step: b64encode(samples[step].read_bytes()).decode() for step in sorted(shown_steps)},
    )
    replace_file(run.report_path, page.encode(errors="replace"))


def _make_curves(records: list[LogRecord], last_step: float) -> list[Curve]:
    names = [name for name in (records[-1] if records else ()) if name not in TIMING_KEYS]
    return [Curve.from_records(name, records, last_step) for name in names]

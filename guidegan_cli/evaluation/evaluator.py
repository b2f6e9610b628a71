"""The base class that scores a task's models."""

import json
import logging
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from PIL import Image

from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError
from guidegan_cli.evaluation.options import EvaluationOptions
from guidegan_cli.evaluation.results import EvaluationResult, FailedExample, Metrics
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.files.paths import find_unused_path
from guidegan_cli.media.image_writing import write_image
from guidegan_cli.nn.model import Model
from guidegan_cli.progress import Progress, ProgressCallback

logger = logging.getLogger(__name__)


class NamedExample(Hashable, Protocol):
    @property
    def name(self) -> str: ...


class Evaluator[TaskModel: Model[Any], Options: EvaluationOptions, Example: NamedExample](ABC):
    """Scores models and baselines, which are together called methods, on a test split.

    Attributes:
        baseline_names: The methods that use no model, or a model with the wrong input.
        title: What is scored, for the result's heading.
        file_label: What the names of the written files contain.
        details: How the scores are computed, for JSON output.
        notes: The same, in sentences.
        model_seconds: Each model's total inference time.
    """

    baseline_names: tuple[str, ...]
    title: str
    file_label: str

    def __init__(self, models: Mapping[str, TaskModel], options: Options) -> None:
        # A run directory may have a baseline's name.
        self.models = {f"./{name}" if name in self.baseline_names else name: model for name, model in models.items()}
        self.options = options
        self.details: dict[str, Any] = {}
        self.notes: list[str] = []
        self.model_seconds: defaultdict[str, float] = defaultdict(float)
        self.example_scores: list[tuple[str, dict[str, Metrics]]] = []
        self.files: list[Path] = []
        self.examples = self.find_examples("test")

    @abstractmethod
    def find_examples(self, split: Split) -> Sequence[Example]:
        """Return a split's examples, without reading them. A dataset with no splits gives the same ones for both."""

    @abstractmethod
    def score_example(self, example: Example) -> dict[str, Metrics]:
        """Return each method's metrics on one example, or raise `GuideganError`."""

    def aggregate_scores(self) -> dict[str, Metrics]:
        """Return each method's metrics. By default they are means over the examples that have them."""
        values: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for _, scores in self.example_scores:
            for method, metrics in scores.items():
                for metric, value in metrics.items():
                    values[method][metric].append(value)
        return {method: {metric: fmean(x) for metric, x in metrics.items()} for method, metrics in values.items()}

    def evaluate(self, progress: ProgressCallback | None = None) -> EvaluationResult:
        """Score every example. One that fails is logged and skipped."""
        self._check_test_split()
        failed = []
        for index, example in enumerate(self.examples):
            try:
                self.example_scores.append((example.name, self.score_example(example)))
            except GuideganError as error:
                logger.error("%s", error)
                failed.append(FailedExample(example.name, str(error)))
            if progress:
                progress(Progress(index + 1, len(self.examples)))
        if not (count := len(self.example_scores)):
            raise GuideganError(f"{self.options.data}: no example could be scored.")
        scores = self.aggregate_scores()
        return EvaluationResult(
            title=f"{self.title}, {count} image{'s' * (count > 1)}",
            images=count,
            models={name: scores[name] for name in self.models},
            baselines={name: scores[name] for name in self.baseline_names},
            details=self.details,
            notes=self.notes,
            failed=failed,
            files=[*self.files, *([self._write_scores(self.options.out)] if self.options.out else [])],
        )

    @contextmanager
    def time_method(self, name: str) -> Iterator[None]:
        start_time = time.perf_counter()
        yield
        self.model_seconds[name] += time.perf_counter() - start_time

    def write_grid(self, grid: Image.Image, output_directory: Path, name: str) -> None:
        output = OutputFile(find_unused_path(output_directory / f"{name}_{self.file_label}", ".png"))
        write_image(grid, output)
        self.files.append(output.path)

    def _check_test_split(self) -> None:
        self.details["has_test_split"] = True
        with suppress(GuideganError):  # The dataset may have a test split only.
            if self.options.data and self.examples[0] in self.find_examples("train"):
                self.details["has_test_split"] = False
                logger.warning(
                    "%s: has no test split, so all of it is scored, including any training images in it.",
                    self.options.data,
                )

    def _write_scores(self, output_directory: Path) -> Path:
        images = [{"name": name, "scores": scores} for name, scores in self.example_scores]
        output = OutputFile(find_unused_path(output_directory / f"scores_{self.file_label}", ".json"))
        output.write_bytes(json.dumps({**self.details, "images": images}).encode())
        return output.path

"""Scoring outputs against ground-truth images."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.evaluation.evaluator import NamedExample
from guidegan_cli.evaluation.image_evaluator import ImageEvaluator
from guidegan_cli.evaluation.results import Metrics
from guidegan_cli.media.image_grid import GridCell
from guidegan_cli.metrics.pixel import MIN_IMAGE_SIDE, compute_l1, compute_ssim
from guidegan_cli.tasks.paired.model import PairedModel
from guidegan_cli.tasks.paired.options import PairedEvaluationOptions


@dataclass(frozen=True)
class PairedEvaluationSample[TaskModel]:
    input_cells: list[GridCell]
    predict: Callable[[TaskModel], Image.Image]
    baseline_outputs: dict[str, Image.Image]
    ground_truth: Image.Image


class PairedEvaluator[TaskModel: PairedModel[Any], Example: NamedExample](
    ImageEvaluator[TaskModel, PairedEvaluationOptions, Example]
):
    def __init__(self, models: Mapping[str, TaskModel], options: PairedEvaluationOptions) -> None:
        super().__init__(models, options)
        self.title = f"{self.file_label}, seed {options.seed}"

    @abstractmethod
    def load_sample(self, example: Example) -> PairedEvaluationSample[TaskModel]: ...

    def score_images(self, example: Example, is_sampled: bool) -> tuple[dict[str, Metrics], list[GridCell]]:
        sample, outputs = self.load_sample(example), {}
        target = sample.ground_truth
        if min(target.size) < MIN_IMAGE_SIDE:
            raise GuideganError(f"{example.name}: at {target.width}×{target.height} it is too narrow to score.")
        for name, model in self.models.items():
            with self.time_method(name):
                outputs[name] = sample.predict(model)
        outputs = {name: image.resize(target.size) for name, image in (outputs | sample.baseline_outputs).items()}
        functions: dict[str, Callable[[Image.Image, Image.Image], float]] = {"ssim": compute_ssim, "l1": compute_l1}
        if is_sampled:
            self.add_features(outputs, target)
            functions |= {"lpips": self.lpips} if self.lpips else {}
        scores = {
            name: {metric: compute(output, target) for metric, compute in functions.items() if metric in self.metrics}
            for name, output in outputs.items()
        }
        output_cells = [GridCell(outputs[name], name) for name in self.models]
        return scores, [*sample.input_cells, *output_cells, GridCell(target, "ground truth")]

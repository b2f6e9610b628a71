"""Scoring a pix2pix model against the ground truth, beside the unchanged input."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, UsageError, prefix_errors
from guidegan_cli.evaluation.image_evaluator import ImageEvaluator
from guidegan_cli.evaluation.results import Metrics
from guidegan_cli.media.image_grid import GridCell
from guidegan_cli.metrics.pixel import MIN_IMAGE_SIDE, compute_l1, compute_psnr, compute_ssim
from guidegan_cli.ops.conversion import nchw_to_hwc
from guidegan_cli.tasks.pix2pix.config import PixelFormat
from guidegan_cli.tasks.pix2pix.layouts import PairRecord, find_pairs
from guidegan_cli.tasks.pix2pix.model import Pix2PixModel
from guidegan_cli.tasks.pix2pix.options import Pix2PixEvaluationOptions, Pix2PixOptions
from guidegan_cli.tasks.pix2pix.pixel_formats import encode_array
from guidegan_cli.tasks.pix2pix.predictor import Pix2PixPredictor

PIXEL_METRICS = {"psnr": compute_psnr, "ssim": compute_ssim, "l1": compute_l1}


class Pix2PixEvaluator(ImageEvaluator[Pix2PixModel, Pix2PixEvaluationOptions, PairRecord]):
    baseline_names, file_label = ("input",), "pix2pix"

    def __init__(self, models: Mapping[str, Pix2PixModel], options: Pix2PixEvaluationOptions) -> None:
        if len({model.spec.to for model in models.values()}) > 1:
            raise UsageError("These models translate in opposite directions. Score them one at a time.")
        super().__init__(models, options)
        spec = self.first_model.spec
        self.title = f"{spec.domains[1 - spec.to]} to {spec.domains[spec.to]}"

    def find_examples(self, split: Split) -> list[PairRecord]:
        return find_pairs(self.options.data, self.first_model.spec.domains, split)[0]

    def score_images(self, example: PairRecord, is_sampled: bool) -> tuple[dict[str, Metrics], list[GridCell]]:
        spec, outputs = self.first_model.spec, {}
        image, ground_truth = example.read(spec.to)
        with prefix_errors(example.paths[0]):
            if min(image.shape[:2]) < MIN_IMAGE_SIDE:
                raise GuideganError("at {1}×{0} it is too narrow to score.".format(*image.shape))
            for name, model in self.models.items():
                with self.time_method(name):
                    output = Pix2PixPredictor(model, Pix2PixOptions()).generate(image)
                outputs[name] = _to_levels(output, spec.output_format)
            outputs["input"], target = (
                _to_levels(image, spec.input_format),
                _to_levels(ground_truth, spec.output_format),
            )
        scores = {
            name: {
                metric: compute(output, target) for metric, compute in PIXEL_METRICS.items() if metric in self.metrics
            }
            for name, output in outputs.items()
        }
        if not is_sampled:
            return scores, []
        images, target_image = {name: _to_image(output) for name, output in outputs.items()}, _to_image(target)
        self.add_features(images, target_image)
        if self.lpips:
            for name, output_image in images.items():
                scores[name]["lpips"] = self.lpips(output_image, target_image)
        cells = [GridCell(images[name], name) for name in ("input", *self.models)]
        return scores, [*cells, GridCell(target_image, "ground truth")]


def _to_levels(image: np.ndarray, pixel_format: PixelFormat) -> np.ndarray:
    """Return (H, W, 3) floats in which the format's range is [0, 255], without rounding."""
    return nchw_to_hwc((encode_array(image, pixel_format).expand(-1, 3, -1, -1) + 1) * 127.5).numpy()


def _to_image(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))

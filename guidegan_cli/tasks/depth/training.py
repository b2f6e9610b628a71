"""Training a depth model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.devices import move_to_device
from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.tasks.depth import losses
from guidegan_cli.tasks.depth.baselines import upsample_bicubic
from guidegan_cli.tasks.depth.comparison import make_comparison_row
from guidegan_cli.tasks.depth.config import DepthConfig, DepthModelSpec
from guidegan_cli.tasks.depth.dataset import DepthDataset
from guidegan_cli.tasks.depth.model import DepthModel, DepthRequest
from guidegan_cli.tasks.depth.protocols import DepthEvaluationSample
from guidegan_cli.tasks.depth.upsamplers import MIN_ERROR_SCALE
from guidegan_cli.tasks.depth.validation import list_protocols, make_validation_samples
from guidegan_cli.training.module import Losses, TrainingModule, ValidationResult

VALIDATION_COUNT, VALIDATION_CROP_SIZE = 20, 288
SENSOR_VALIDATION_COUNT = 5  # These are whole frames.
SAMPLE_CROP_SIZE, SAMPLE_CELL_SIZE = 480, 320


class DepthTrainingModule(TrainingModule[DepthConfig, DepthDataset, DepthModel]):
    metric_description = "rmse_share is the RMSE relative to plain interpolation's, averaged over frames and protocols."
    is_capturable = True

    def __init__(self, config: DepthConfig, dataset: DepthDataset, device: torch.device) -> None:
        super().__init__(config, dataset, device)
        self.model = self.build_model(config)
        self.model.spec = self.model.spec.model_copy(update={"calibration": dataset.calibration})
        move_to_device(self.model, device)
        self.networks = {"generator": self.model}

    @classmethod
    def build_model(cls, config: DepthConfig) -> DepthModel:
        return DepthModel(DepthModelSpec(arch=config.arch, network=config.network))

    def get_step_variant(self) -> str:
        return self.config.get_objective(self.step)

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        return [tensor.contiguous(memory_format=torch.channels_last) for tensor in batch]

    def iter_phase_losses(self, batch: list[Tensor]) -> Iterator[tuple[str, Losses]]:
        yield "generator", self._compute_losses(batch)

    def validate(self, model: DepthModel) -> ValidationResult:
        ratios = []
        for sample in self._validation_samples:
            outputs = _predict(model, sample), upsample_bicubic(sample.depth, sample.guide)
            rmse, baseline_rmse = (sample.compute_errors(output)["rmse"] for output in outputs)
            ratios.append(rmse / (baseline_rmse + MIN_ERROR_SCALE * sample.ground_truth[sample.is_scored].mean()))
        return ValidationResult({"rmse_share": float(np.mean(ratios))} if ratios else {})

    def render_samples(self, model: DepthModel) -> Image.Image:
        count = 2 if self.dataset.uses_sensor_depth else len(list_protocols(self.config))
        samples = make_validation_samples(self.dataset, count, SAMPLE_CROP_SIZE)
        rows = [make_comparison_row(sample, _predict(model, sample), "result", SAMPLE_CELL_SIZE) for sample in samples]
        placeholder = GridCell(Image.new("RGB", (SAMPLE_CELL_SIZE, 1), "white"), "no frame can be scored")
        return make_image_grid(rows or [[placeholder]])

    def _compute_losses(self, batch: list[Tensor]) -> Losses:
        model, weights, objective = self.model, self.config.lambdas, self.config.get_objective(self.step)
        if objective == "upsampling":
            ground_truth, valid, error_scale, *inputs = batch
            error = (model.upsampler(*inputs) - ground_truth) / error_scale
            return losses.compute_upsampling_losses(error, valid, weights)
        assert model.completer and model.denoiser
        depth, guide, ground_truth = batch
        if objective == "completion":
            return losses.compute_completion_losses(model.completer(depth, guide), depth, ground_truth, weights)
        return losses.compute_denoising_losses(model.denoiser(depth, guide), depth, ground_truth, weights)

    @cached_property
    def _validation_samples(self) -> list[DepthEvaluationSample]:
        count = SENSOR_VALIDATION_COUNT if self.dataset.uses_sensor_depth else VALIDATION_COUNT
        return make_validation_samples(self.dataset, count, VALIDATION_CROP_SIZE)


def _predict(model: DepthModel, sample: DepthEvaluationSample) -> np.ndarray:
    return model.predict_arrays(
        sample.depth, sample.guide, DepthRequest(protocol=sample.protocol, denoise=sample.is_noisy)
    ).depth

"""The pix2pix objective, for the tasks that have a ground-truth image."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.devices import move_to_device
from guidegan_cli.nn.backbone import resolve_backbone_path
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.tasks.paired.config import PairedConfig
from guidegan_cli.tasks.paired.dataset import PairedDataset
from guidegan_cli.tasks.paired.discriminator import (
    FAST_PATCHGAN_WIDTH,
    LeastSquaresDiscriminator,
    ProjectedPairDiscriminator,
)
from guidegan_cli.tasks.paired.model import PairedModel
from guidegan_cli.training.module import Losses, TrainingModule, ValidationResult

SAMPLE_ROW_COUNT, VALIDATION_COUNT = 6, 48
CALIBRATION_PIXEL_COUNT = 192 * 128**2  # of ground-truth images, for the moments of their features


def gradient_loss(output: Tensor, target: Tensor, smoothing: float) -> Tensor:
    """L1 between the differences of adjacent pixels, which a blurred outline gets wrong on both of its sides."""
    y_loss, x_loss = (F.smooth_l1_loss(output.diff(dim=dim), target.diff(dim=dim), beta=smoothing) for dim in (2, 3))
    return y_loss + x_loss


class PairedTrainingModule[Config: PairedConfig, Dataset: PairedDataset[Any], TaskModel: PairedModel[Any]](
    TrainingModule[Config, Dataset, TaskModel]
):
    metric_description = "l1 is the mean absolute difference from the ground truth, where white is 1."
    is_capturable = True

    def __init__(self, config: Config, dataset: Dataset, device: torch.device) -> None:
        super().__init__(config, dataset, device)
        self.model = self._create_model()
        self.networks = {"generator": self.model}
        self.discriminator = self._build_discriminator()
        if self.discriminator is not None:
            self.networks["discriminator"] = self.discriminator
        if isinstance(self.discriminator, ProjectedPairDiscriminator):
            self.metric_tolerance = 1  # Blur has the lowest error, so only a collapse should restore a checkpoint.
        for network in self.networks.values():
            move_to_device(network, device)

    @abstractmethod
    def iter_validation_pairs(self, model: TaskModel) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the uint8 output and ground truth of up to `VALIDATION_COUNT` examples."""

    def initialize_losses(self) -> None:
        if isinstance(self.discriminator, ProjectedPairDiscriminator):
            batches = self.iter_calibration_batches(CALIBRATION_PIXEL_COUNT // self.config.network.size**2)
            self.discriminator.initialize_from_data([batch[2] for batch in batches])

    def get_step_variant(self) -> str:
        # From the start, a discriminator would reward copying the input, which is realistic, over following the guide.
        return "regression" if self.progress < self.config.regression_fraction else "adversarial"

    def get_running_statistics(self) -> list[Tensor]:
        if isinstance(self.discriminator, ProjectedPairDiscriminator):
            return [loss.moments for loss in self.discriminator.frechet_losses]
        return []

    def run_network(self, image: Tensor, guide: Tensor, *extras: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the output, and any losses on the network's intermediate results."""
        return self.model.network(image, guide), {}

    def iter_phase_losses(self, batch: list[Tensor]) -> Iterator[tuple[str, Losses]]:
        """`preprocess_batch` must return the input, the guide and the target, and then any `extras`."""
        (image, guide, target, *extras), weights, smoothing = batch, self.config.lambdas, self.config.smoothing
        image, guide = (tensor.contiguous(memory_format=torch.channels_last) for tensor in (image, guide))
        output, losses = self.run_network(image, guide, *extras)
        output, target = clamp_with_gradient(output.float().contiguous()), target.contiguous()
        losses["l1"] = F.smooth_l1_loss(output, target, beta=smoothing)
        if weights.edges:
            losses["edges"] = gradient_loss(output, target, smoothing)
        if self.discriminator is not None and self.get_step_variant() == "adversarial":
            losses |= yield from self.discriminator.run_phase([image, guide], output, target)
        yield "generator", {name: (getattr(weights, name), loss) for name, loss in losses.items()}

    def validate(self, model: TaskModel) -> ValidationResult:
        errors = [F.l1_loss(output / 255, target / 255) for output, target in self.iter_validation_pairs(model)]
        return ValidationResult({"l1": torch.stack(errors).mean().item()})

    def _create_model(self) -> TaskModel:
        return self.build_model(self.config)

    def _build_discriminator(self) -> ProjectedPairDiscriminator | LeastSquaresDiscriminator | None:
        config = self.config
        if config.backbone != "none":
            backbone_path = resolve_backbone_path(config.backbone, "backbone")
            return ProjectedPairDiscriminator(backbone_path, has_frechet_loss=config.lambdas.frechet > 0)
        width = config.network.width * (FAST_PATCHGAN_WIDTH if config.arch == "fast" else 1)
        return LeastSquaresDiscriminator(sum(self.model.channels) + 3, width) if config.lambdas.adv else None

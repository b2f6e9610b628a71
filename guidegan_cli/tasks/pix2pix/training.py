"""Training a pix2pix model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.devices import move_to_device
from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.nn.backbone import resolve_backbone_path
from guidegan_cli.nn.guided_layouts import PatchDiscriminator
from guidegan_cli.nn.layers import clamp_with_gradient
from guidegan_cli.ops.conversion import denormalize_to_uint8, uint8_to_image
from guidegan_cli.tasks.paired.discriminator import FAST_PATCHGAN_WIDTH, PairDiscriminator, ProjectedPairDiscriminator
from guidegan_cli.tasks.pix2pix.config import Pix2PixConfig, Pix2PixModelSpec, PixelFormat
from guidegan_cli.tasks.pix2pix.dataset import Pix2PixDataset
from guidegan_cli.tasks.pix2pix.fast_generator import FastPairGenerator
from guidegan_cli.tasks.pix2pix.model import Pix2PixModel
from guidegan_cli.tasks.pix2pix.pixel_formats import encode_array, is_full_range
from guidegan_cli.training.module import Losses, TrainingModule, ValidationResult

VALIDATION_COUNT, VALIDATION_SIZE, SAMPLE_ROW_COUNT = 12, 256, 6


class Pix2PixTrainingModule(TrainingModule[Pix2PixConfig, Pix2PixDataset, Pix2PixModel]):
    metric_description = "l1 is the mean absolute difference from the ground truth, where white is 1."
    is_capturable = True

    def __init__(self, config: Pix2PixConfig, dataset: Pix2PixDataset, device: torch.device) -> None:
        super().__init__(config, dataset, device)
        self.model = Pix2PixModel(dataset.spec)
        self.networks = {"generator": self.model}
        self.discriminator = _build_discriminator(config, dataset.spec)
        if self.discriminator:
            self.networks["discriminator"] = self.discriminator
            self.metric_tolerance = 1  # Blur has the lowest error, so only a collapse should restore a checkpoint.
        for network in self.networks.values():
            move_to_device(network, device)

    @classmethod
    def build_model(cls, config: Pix2PixConfig) -> Pix2PixModel:
        return Pix2PixModel(Pix2PixModelSpec(arch=config.arch, network=config.network))

    def initialize_from_data(self) -> None:
        # Where a linear filter explains little, it would only copy the input's edges into the output as halos.
        if isinstance(self.model.network, FastPairGenerator) and not self.discriminator:
            self.model.network.initialize_from_fit(self.dataset.linear_fit)
        _, targets = self.dataset.get_batch(0, range(VALIDATION_COUNT))
        if isinstance(self.discriminator, ProjectedPairDiscriminator):
            self.discriminator.initialize_from_data([targets.to(self.device)])

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        return [tensor.contiguous(memory_format=torch.channels_last) for tensor in batch]

    def iter_phase_losses(self, batch: list[Tensor]) -> Iterator[tuple[str, Losses]]:
        (inputs, targets), output_format = batch, self.model.spec.output_format
        outputs = self.model.network(inputs).float()
        if is_full_range(output_format) and output_format.dtype != "float32":
            outputs = clamp_with_gradient(outputs)
        losses = {"l1": F.l1_loss(outputs, targets)}
        if self.discriminator:
            losses |= yield from self.discriminator.run_phase([inputs], outputs, targets)
        yield "generator", {name: (getattr(self.config.lambdas, name), loss) for name, loss in losses.items()}

    def validate(self, model: Pix2PixModel) -> ValidationResult:
        errors = [F.l1_loss(_generate(model, image), target) / 2 for image, target in self._validation_pairs]
        return ValidationResult({"l1": torch.stack(errors).mean().item()})

    def render_samples(self, model: Pix2PixModel) -> Image.Image:
        rows, captions = [], ["input", "result", "ground truth"]
        for image, target in self._validation_pairs[:SAMPLE_ROW_COUNT]:
            images = (denormalize_to_uint8(x.expand(-1, 3, -1, -1)) for x in (image, _generate(model, image), target))
            rows.append(list(map(GridCell, map(uint8_to_image, images), captions)))
            captions = [""] * len(captions)
        return make_image_grid(rows)

    @cached_property
    def _validation_pairs(self) -> list[list[Tensor]]:
        """Held-out pairs, or training pairs if none can be read. `fast` sees their centers."""
        spec, pairs = self.model.spec, list[list[Tensor]]()
        for cache in (self.dataset.validation_pairs, self.dataset.pairs):
            for pair in filter(None, map(cache.get, get_evenly_spaced_indices(len(cache), VALIDATION_COUNT))):
                crops = pair if spec.arch == "paper" else map(_crop_center, pair)
                pairs.append(list(map(encode_array, crops, (spec.input_format, spec.output_format))))
            if pairs:
                break
        return pairs


def _build_discriminator(config: Pix2PixConfig, spec: Pix2PixModelSpec) -> PairDiscriminator | None:
    if spec.objective != "adversarial":
        return None
    if config.backbone != "none":
        return ProjectedPairDiscriminator(resolve_backbone_path(config.backbone, "backbone"))
    width = config.network.width * (FAST_PATCHGAN_WIDTH if config.arch == "fast" else 1)
    return PairDiscriminator([PatchDiscriminator(spec.input_format.channels + spec.output_format.channels, width)])


def _crop_center(image: np.ndarray) -> np.ndarray:
    top, left = (max(0, length - VALIDATION_SIZE) // 2 for length in image.shape[:2])
    return image[top : top + VALIDATION_SIZE, left : left + VALIDATION_SIZE]


def _generate(model: Pix2PixModel, image: Tensor) -> Tensor:
    """Take and return values in the networks' range."""
    formats = model.spec.input_format, model.spec.output_format
    output = model.generate(
        image, *(PixelFormat(channels=x.channels, dtype="float32", value_range=(-1, 1)) for x in formats)
    )
    return output.clamp(-1, 1) if is_full_range(model.spec.output_format) else output

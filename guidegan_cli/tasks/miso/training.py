"""Training a MISO model."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import ceil

import torch
from PIL import Image
from torch import Tensor, nn

from guidegan_cli.devices import move_to_device, supports_bfloat16
from guidegan_cli.errors import GuideganError
from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.nn.backbone import ResNetBackbone, resolve_backbone_path
from guidegan_cli.ops.conversion import denormalize_to_uint8, normalize_uint8, uint8_to_image
from guidegan_cli.ops.image import detect_line_art, resize_uint8
from guidegan_cli.tasks.miso.config import MisoConfig, MisoModelSpec
from guidegan_cli.tasks.miso.dataset import MisoDataset
from guidegan_cli.tasks.miso.distribution.objective import DistributionLoss
from guidegan_cli.tasks.miso.distribution.painting_objective import PaintingLoss
from guidegan_cli.tasks.miso.distribution.semantic_objective import SemanticLoss
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.networks.discriminators import (
    Discriminator,
    MultiScaleDiscriminator,
    ProjectedDiscriminator,
)
from guidegan_cli.tasks.miso.networks.fast_encoder import FastEncoder
from guidegan_cli.tasks.miso.networks.fast_generator import FastGenerator
from guidegan_cli.tasks.miso.networks.painting_encoder import PaintingEncoder
from guidegan_cli.tasks.miso.networks.pca import FeaturePCA
from guidegan_cli.tasks.miso.networks.vgg import VggBackbone
from guidegan_cli.tasks.miso.objective import MisoLoss
from guidegan_cli.tasks.miso.options import MisoOptions
from guidegan_cli.tasks.miso.perceptual.objective import PerceptualLoss, StyleDescriptor
from guidegan_cli.tasks.miso.perceptual.validation import validate_styles
from guidegan_cli.tasks.miso.predictor import MisoPredictor
from guidegan_cli.tasks.miso.styles import STYLE_BANK_SIZE, build_style_bank, sort_by_colorfulness
from guidegan_cli.tasks.miso.validation import INPUT_COUNT, MisoValidator, extract_pixel_patches
from guidegan_cli.training.module import Losses, TrainingModule, ValidationResult

SAMPLE_INPUT_COUNT, SAMPLE_STYLE_COUNT = 3, 6
CALIBRATION_IMAGE_COUNT = 16
CALIBRATION_PIXEL_COUNT = 384 * 128**2  # of each domain, for the moments of its features
INFERENCE_BATCH_SIZE = 32
COLORFUL_FRACTION = 0.35  # of one painter's works, which fill the style bank. A monochrome one only tints a photo.
FAST_DISCRIMINATOR_WIDTH = 0.25  # for `fast` without a backbone


class MisoTrainingModule(TrainingModule[MisoConfig, MisoDataset, MisoModel]):
    metric_description = (
        "distance is how far the outputs' features are from the target domain's, relative to the inputs'."
    )
    metric_tolerance = 0.25

    def __init__(self, config: MisoConfig, dataset: MisoDataset, device: torch.device) -> None:
        super().__init__(config, dataset, device)
        self.model = MisoModel(dataset.model_spec)
        self.discriminator = _build_discriminator(config)
        self.networks = {"discriminator": self.discriminator, "generator": self.model}
        self.is_capturable = config.objective != "cycle" or config.fractions.reverse == 1
        self.loss: MisoLoss | PerceptualLoss | DistributionLoss
        if config.objective == "perceptual":
            vgg = VggBackbone(
                resolve_backbone_path(config.perceptual_backbone, "perceptual_backbone"), config.perceptual_width
            )
            descriptor = StyleDescriptor(vgg, config.network.style_dim)
            self.networks["generator"] = nn.ModuleDict({"model": self.model, "descriptor": descriptor})
            self.loss = PerceptualLoss(config, self.model, self.discriminator, descriptor)
        elif config.objective == "distribution":
            assert isinstance(self.discriminator, ProjectedDiscriminator)
            loss_class = SemanticLoss if config.network.generator == "semantic" else PaintingLoss
            self.loss = loss_class(config, self.model, self.discriminator)
            self.networks["discriminator"] = nn.ModuleList([self.discriminator, self.loss.get_buffer_module()])
        else:
            self.loss = MisoLoss(config, self.model, self.discriminator)
        # InstanceNorm2d copies channels-last features, which on a CPU in float32 costs more than the layout saves.
        if config.arch == "fast" or device.type != "cpu" or supports_bfloat16(device):
            for network in self.networks.values():
                move_to_device(network, device)

    @classmethod
    def build_model(cls, config: MisoConfig) -> MisoModel:
        return MisoModel(MisoModelSpec(arch=config.arch, network=config.network, domains=config.data.domains, to=1))

    def initialize_from_data(self) -> None:
        for domain, networks in self.model.domains.items():
            images = self._reference_images[domain]
            if isinstance(networks.generator, FastGenerator) and isinstance(networks.encoder, FastEncoder):
                networks.generator.initialize_from_data(images)
                networks.encoder.initialize_from_data(images, self.config.effective_semantic_dim)
            elif isinstance(networks.encoder, PaintingEncoder) and not self.config.init:
                networks.encoder.initialize_from_data(images)
        images = torch.cat([images[:CALIBRATION_IMAGE_COUNT] for images in self._reference_images])
        if isinstance(self.loss, PerceptualLoss):
            self.loss.descriptor.vgg.initialize_from_data(images[::2])
        if isinstance(self.discriminator, ProjectedDiscriminator):
            self.discriminator.backbone.initialize_from_data(images)
            for domain, pca in enumerate(self.discriminator.feature_pcas):
                assert isinstance(pca, FeaturePCA)
                pca.initialize_from_data(self._reference_features[domain])
            if self.model.backbone:
                self.model.backbone.load_state_dict(self.discriminator.backbone.state_dict())

    def initialize_losses(self) -> None:
        if isinstance(self.loss, DistributionLoss):
            crop_count = max(CALIBRATION_IMAGE_COUNT, CALIBRATION_PIXEL_COUNT // self.config.network.size**2)
            self.loss.initialize_from_data(self.iter_calibration_batches(crop_count))

    def get_step_variant(self) -> str:
        return str(self.loss.get_step_domains(self.step)) if isinstance(self.loss, DistributionLoss) else ""

    def get_running_statistics(self) -> list[Tensor]:
        return self.loss.get_running_moments() if isinstance(self.loss, DistributionLoss) else []

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        crops, flips = batch
        crops = resize_uint8(crops, (self.config.network.size,) * 2)
        images = normalize_uint8(crops.flip(3).where(flips, crops))
        return list(images.contiguous(memory_format=torch.channels_last).chunk(2))

    def iter_phase_losses(self, batch: list[Tensor]) -> Iterator[tuple[str, Losses]]:
        real_a, real_b = batch
        if isinstance(self.loss, DistributionLoss):
            return self.loss.iter_phase_losses(real_a, real_b, self.step)
        return self.loss.iter_phase_losses(real_a, real_b)

    @torch.no_grad()
    def finalize_model(self, model: MisoModel) -> None:
        for domain, networks in model.domains.items():
            images = self._reference_images[domain]
            networks.is_line_art.fill_(detect_line_art(images[:CALIBRATION_IMAGE_COUNT]).float().mean() > 0.5)
            if networks.generator.synthesizes_pixels:
                images = sort_by_colorfulness(images)
            if isinstance(self.loss, PaintingLoss):
                images = images[: ceil(COLORFUL_FRACTION * len(images))]
            if self.config.arch == "fast" and not model.backbone:  # A frozen encoder's codes never change.
                codes = torch.cat([networks.encoder(batch)[0] for batch in images.split(INFERENCE_BATCH_SIZE)])
                if self.config.effective_semantic_dim:
                    codes = self.discriminator.replace_semantic_style(domain, codes, [self._reference_features[domain]])
                networks.style_bank.copy_(build_style_bank(images, codes, self.config.low_contrast_fraction))

    def render_samples(self, model: MisoModel) -> Image.Image:
        rows = []
        for target in model.spec.targets:
            predictor = MisoPredictor(model, MisoOptions(z_samples=SAMPLE_STYLE_COUNT, to=model.spec.domains[target]))
            captions = [model.spec.domains[1 - target], *(f"{predictor.target}, {label}" for label in predictor.labels)]
            inputs = denormalize_to_uint8(self._validation_images[1 - target][:SAMPLE_INPUT_COUNT])
            for image in map(uint8_to_image, inputs.split(1)):
                rows.append(list(map(GridCell, [image, *predictor.predict(image)], captions)))
                captions = [""] * len(captions)
        return make_image_grid(rows)

    def validate(self, model: MisoModel) -> ValidationResult:
        if isinstance(self.loss, PerceptualLoss):
            return validate_styles(model, self.loss.descriptor, self._validation_images)
        return self._validator(model)

    @cached_property
    def _reference_images(self) -> list[Tensor]:
        """Fixed training images of each domain, which set the statistics and fill the style bank."""
        count = max(CALIBRATION_IMAGE_COUNT, STYLE_BANK_SIZE * 256**2 // max(256, self.config.network.size) ** 2)
        return [sampler.get_center_crops(count).to(self.device) for sampler in self.dataset.samplers]

    @cached_property
    def _reference_features(self) -> list[Tensor]:
        return [
            torch.cat([self._extract_features(batch) for batch in images.split(INFERENCE_BATCH_SIZE)])
            for images in self._reference_images
        ]

    @cached_property
    def _validation_images(self) -> list[Tensor]:
        """Held-out images of each domain, or training images if none can be read."""
        images = list(self._reference_images)
        for domain, sampler in enumerate(self.dataset.validation_samplers):
            with suppress(GuideganError):
                images[domain] = sampler.get_center_crops(INPUT_COUNT).to(self.device) if sampler else images[domain]
        return images

    @cached_property
    def _validator(self) -> MisoValidator:
        return MisoValidator(self._extract_features, self._validation_images, self._reference_images)

    def _extract_features(self, images: Tensor) -> Tensor:
        if isinstance(self.discriminator, ProjectedDiscriminator):
            return self.discriminator.backbone(images)[-1]
        return extract_pixel_patches(images)


def _build_discriminator(config: MisoConfig) -> Discriminator:
    if config.has_backbone:
        backbone = ResNetBackbone.from_file(resolve_backbone_path(config.backbone, "backbone"))
        return ProjectedDiscriminator(backbone, config.effective_semantic_dim)
    return MultiScaleDiscriminator(config.network.width * (FAST_DISCRIMINATOR_WIDTH if config.arch == "fast" else 1))

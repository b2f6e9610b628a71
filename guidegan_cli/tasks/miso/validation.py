"""Validating a MISO model: how far its outputs are from the target domain, and how much its styles differ."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from guidegan_cli.metrics.frechet import compute_frechet_distance
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.training.module import ValidationResult

INPUT_COUNT, REAL_COUNT, BATCH_SIZE = 48, 128, 8
MIN_PATCHES_PER_IMAGE = 64
COLLAPSE_THRESHOLD = 0.01  # two or three gray levels between styles


def extract_pixel_patches(images: Tensor) -> Tensor:
    """Return the features that are used when there is no backbone."""
    return F.pixel_unshuffle(F.avg_pool2d(images, 2), 4)


class MisoValidator:
    """Compares patch features, of which there are so many that, unlike FID, the distance is stable on a few images.

    Args:
        extract_features: Maps (N, 3, H, W) images to (N, C, h, w) features.
        inputs: Validation images of domain A and of domain B.
        reals: Training images of domain A and of domain B.
    """

    @torch.no_grad()
    def __init__(
        self, extract_features: Callable[[Tensor], Tensor], inputs: Sequence[Tensor], reals: Sequence[Tensor]
    ) -> None:
        self.extract_features = extract_features
        self.inputs_by_target = [images[torch.arange(INPUT_COUNT) % len(images)] for images in reversed(inputs)]
        self.real_patches = [self._extract_patches(images[:REAL_COUNT]) for images in reals]
        self.input_distances = [self._compute_distance(x, target) for target, x in enumerate(self.inputs_by_target)]

    @torch.no_grad()
    def __call__(self, model: MisoModel) -> ValidationResult:
        distances, diversities, to = {}, {}, model.spec.to
        for target in model.domains:
            generator, inputs = model.get_inference_generator(target), self.inputs_by_target[target]
            styles = model.sample_styles(target, INPUT_COUNT, seed=0).to(inputs.device)
            outputs = torch.cat([*map(generator, inputs.split(BATCH_SIZE), styles.split(BATCH_SIZE))]).clamp(-1, 1)
            distances[target] = self._compute_distance(outputs, target) / max(self.input_distances[target], 1e-6)
            restyled = generator(inputs[:BATCH_SIZE], styles[-BATCH_SIZE:]).clamp(-1, 1)
            diversities[target] = F.l1_loss(restyled, outputs[:BATCH_SIZE]).item() / 2
        collapsed_names = [
            model.spec.domains[target]
            for target, diversity in diversities.items()
            if diversity < COLLAPSE_THRESHOLD and not model.is_line_art(target)  # Sketches have few styles.
        ]
        warning = (
            f"The styles of '{' and '.join(collapsed_names)}' have collapsed: all give nearly the same image. "
            "If this persists, start again with a higher lambdas.info or matching.palette."
        )
        reverse_scores = {"reverse_distance": distances[1 - to]} if 1 - to in distances else {}
        scores = {"distance": distances[to], **reverse_scores, "diversity": diversities[to]}
        return ValidationResult(scores, warning if collapsed_names else None)

    def _extract_patches(self, images: Tensor) -> Tensor:
        """Return (patch count, C). The stride is odd, so that it does not sample the same columns in every row."""
        batches = (self.extract_features(batch).flatten(2) for batch in images.split(BATCH_SIZE))
        patches = torch.cat([batch[..., :: batch.shape[2] // MIN_PATCHES_PER_IMAGE | 1] for batch in batches])
        return patches.mT.flatten(0, 1).cpu()

    def _compute_distance(self, images: Tensor, target: int) -> float:
        return compute_frechet_distance(self._extract_patches(images), self.real_patches[target])

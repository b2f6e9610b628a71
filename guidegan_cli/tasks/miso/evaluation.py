"""Scoring MISO, which has no ground truth: are the outputs in the target domain, diverse, and close to the input?"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from zlib import crc32

import torch
from PIL import Image, ImageOps
from torch import Tensor

from guidegan_cli.data.domains import Domain
from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.evaluation.image_evaluator import ImageEvaluator
from guidegan_cli.evaluation.results import Metrics
from guidegan_cli.media.image_grid import GridCell
from guidegan_cli.metrics.distribution import DomainClassifier
from guidegan_cli.metrics.pixel import compute_l1
from guidegan_cli.tasks.miso.config import MisoDataConfig
from guidegan_cli.tasks.miso.layouts import find_domains
from guidegan_cli.tasks.miso.model import MisoModel
from guidegan_cli.tasks.miso.options import MisoEvaluationOptions, MisoOptions
from guidegan_cli.tasks.miso.predictor import MisoPredictor

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class MisoEvaluationSample:
    name: str
    path: Path
    index: int


class MisoEvaluator(ImageEvaluator[MisoModel, MisoEvaluationOptions, MisoEvaluationSample]):
    baseline_names, file_label = ("input",), "miso"

    def __init__(self, models: Mapping[str, MisoModel], options: MisoEvaluationOptions) -> None:
        super().__init__(models, options)
        self.source, self.target = self._find_domains("test")
        self.title = f"{self.source.name} to {self.target.name}, seed {options.seed}"

    def find_examples(self, split: Split) -> list[MisoEvaluationSample]:
        paths, root = self._find_domains(split)[0].files, self.options.data
        return [MisoEvaluationSample(str(path.relative_to(root)), path, index) for index, path in enumerate(paths)]

    def score_images(
        self, example: MisoEvaluationSample, is_sampled: bool
    ) -> tuple[dict[str, Metrics], list[GridCell]]:
        image = self._read_square(self.source, example.path)
        # Each input gets its own two styles. Otherwise the scores would describe two styles instead of the model.
        seed = crc32(f"{self.options.seed} {example.index}".encode())
        outputs = {name: self._translate_twice(model, image, seed) for name, model in self.models.items()}
        scores = {"input": dict.fromkeys(["l1_diversity", "l1_input", "lpips_diversity", "lpips_input"], 0.0)}
        for name, (first, second) in outputs.items():
            scores[name] = {"l1_diversity": compute_l1(first, second), "l1_input": compute_l1(first, image)}
            for metric, other in [("lpips_diversity", second), ("lpips_input", image)]:
                if is_sampled and self.lpips and metric in self.metrics:
                    scores[name][metric] = self.lpips(first, other)
        if is_sampled:
            self.add_features({"input": image} | {name: first for name, (first, _) in outputs.items()})
        cells = [GridCell(output, name) for name, pair in outputs.items() for output in pair]
        return scores, [GridCell(image, "input"), *cells]

    def score_distribution(self, features: Tensor) -> Metrics:
        scores = super().score_distribution(features)
        if "accuracy" in self.metrics:
            scores["accuracy"] = self._classifier.compute_target_fraction(features)
        return scores

    def aggregate_scores(self) -> dict[str, Metrics]:
        self.real_features = self._extract_real_features(self.target)
        real_count, real_accuracy = len(self.real_features), None
        try:
            if real_count and "accuracy" in self.metrics:
                real_accuracy = self._classifier.compute_target_fraction(torch.stack(self.real_features))
                self.notes.append(
                    f"The classifier recognizes {real_accuracy:.0%} of {real_count} real '{self.target.name}' images."
                )
        except MissingDataError as error:
            self.drop_metrics(["accuracy"], f"the domain classifier learns from the training split. {error}")
        self.details |= {"to": self.target.name, "real_images": real_count, "real_accuracy": real_accuracy}
        return super().aggregate_scores()

    @cached_property
    def _classifier(self) -> DomainClassifier:
        features = [self._extract_real_features(domain) for domain in self._find_domains("train")]
        if not all(features):
            raise MissingDataError("Its images cannot be read.")
        return DomainClassifier(*map(torch.stack, features))

    def _find_domains(self, split: Split) -> tuple[Domain, Domain]:
        """Return the source domain and the target domain."""
        names, to = self.first_model.spec.domains, self.first_model.get_target_index(self.options.to)
        domains = find_domains(self.options.data, names, MisoDataConfig.model_fields["attribute"].default, split)
        return domains[1 - to], domains[to]

    def _translate_twice(self, model: MisoModel, image: Image.Image, seed: int) -> list[Image.Image]:
        # By name if the model knows it, since its domains may be in the other order than the first model's.
        is_named = self.target.name in model.spec.domains
        to = self.target.name if is_named else "ab"[self.first_model.get_target_index(self.options.to)]
        return list(MisoPredictor(model, MisoOptions(z_samples=2, seed=seed, to=to)).predict(image))

    def _read_square(self, domain: Domain, path: Path) -> Image.Image:
        return ImageOps.fit(domain.read_image(path, self.image_size), (self.image_size, self.image_size))

    def _extract_real_features(self, domain: Domain) -> list[Tensor]:
        features: list[Tensor] = []
        if self.inception:
            for path in self.select_sample(domain.files):
                try:
                    features.append(self.inception.extract_features(self._read_square(domain, path)))
                except GuideganError as error:
                    logger.warning("Skipping %s", error)
        return features

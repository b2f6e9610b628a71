"""What the evaluators of all image-generating tasks share: the sample, the pretrained networks and the image grids."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from guidegan_cli.data.sampling import get_permutation
from guidegan_cli.errors import GuideganError
from guidegan_cli.evaluation.evaluator import Evaluator, NamedExample
from guidegan_cli.evaluation.options import ImageEvaluationOptions
from guidegan_cli.evaluation.results import Metrics
from guidegan_cli.media.image_grid import GridCell, make_image_grid, make_thumbnail
from guidegan_cli.metrics.distribution import compute_inception_score, compute_kid
from guidegan_cli.metrics.frechet import compute_frechet_distance
from guidegan_cli.metrics.inception import InceptionFeatures
from guidegan_cli.metrics.lpips import Lpips
from guidegan_cli.nn.model import Model

logger = logging.getLogger(__name__)
BACKBONE_BY_METRIC = dict.fromkeys(("is", "fid", "kid", "accuracy"), InceptionFeatures.repository)
BACKBONE_BY_METRIC |= dict.fromkeys(("lpips", "lpips_diversity", "lpips_input"), Lpips.repository)
GRID_ROW_COUNT, GRID_CELL_SIZE = 10, 256


class ImageEvaluator[TaskModel: Model[Any], Options: ImageEvaluationOptions, Example: NamedExample](
    Evaluator[TaskModel, Options, Example]
):
    """Pixel metrics cover every example. The pretrained networks, which are slow, see a seeded sample.

    Attributes:
        metrics: The requested metrics that can be computed.
        features: The Inception features of each method's sampled outputs.
        real_features: Those of the real images.
    """

    def __init__(self, models: Mapping[str, TaskModel], options: Options) -> None:
        super().__init__(models, options)
        self.metrics = options.get_requested_metrics()
        self.details |= {"seed": options.seed, "measures": {}, "missing": {}}
        self.inception, self.lpips = self._load_network(InceptionFeatures), self._load_network(Lpips)
        self.features: defaultdict[str, list[Tensor]] = defaultdict(list)
        self.real_features: list[Tensor] = []
        self._sampled_examples = set(self.select_sample(self.examples))
        self._sampled_count = 0
        self._grid_rows: list[list[GridCell]] = []

    @property
    def first_model(self) -> TaskModel:
        return next(iter(self.models.values()))

    @property
    def image_size(self) -> int:
        """The size at which images are scored, which is that of the first model's training."""
        return self.first_model.spec.network.size

    @abstractmethod
    def score_images(self, example: Example, is_sampled: bool) -> tuple[dict[str, Metrics], list[GridCell]]:
        """Return each method's metrics and a grid row. For a sampled example, also call `add_features`."""

    def select_sample[Item](self, items: Sequence[Item]) -> list[Item]:
        return [items[index] for index in get_permutation(len(items), self.options.seed)[: self.options.sample]]

    def add_features(self, outputs: Mapping[str, Image.Image], real: Image.Image | None = None) -> None:
        if self.inception:
            for method, image in outputs.items():
                self.features[method].append(self.inception.extract_features(image))
            if real:
                self.real_features.append(self.inception.extract_features(real))

    def drop_metrics(self, names: Sequence[str], reason: str) -> None:
        """Report that these metrics cannot be computed, and continue without them."""
        if dropped := [name for name in self.metrics if name in names]:
            logger.warning("No %s: %s", ", ".join(dropped).upper(), reason)
            self.metrics = [name for name in self.metrics if name not in dropped]
            self.details["missing"] |= dict.fromkeys(dropped, reason)

    def score_example(self, example: Example) -> dict[str, Metrics]:
        is_sampled = example in self._sampled_examples
        scores, row = self.score_images(example, is_sampled)
        self._sampled_count += is_sampled
        if is_sampled and self.options.out:
            thumbnails = [GridCell(make_thumbnail(image, GRID_CELL_SIZE), caption) for image, caption in row]
            self._grid_rows.append([GridCell(cell.image) for cell in thumbnails] if self._grid_rows else thumbnails)
        if len(self._grid_rows) == GRID_ROW_COUNT:
            self._flush_grid()
        return scores

    def score_distribution(self, features: Tensor) -> Metrics:
        """Return the metrics of one method's whole sample, given its (N, 2048) features."""
        assert self.inception
        scores = {}
        if "is" in self.metrics:
            scores["is"] = compute_inception_score(self.inception.compute_logits(features), self.options.seed)
        if "fid" in self.metrics:
            scores["fid"] = compute_frechet_distance(features, torch.stack(self.real_features))
        if "kid" in self.metrics:
            scores["kid"] = compute_kid(features, torch.stack(self.real_features), self.options.seed)
        return scores

    def aggregate_scores(self) -> dict[str, Metrics]:
        self._flush_grid()
        if not self._sampled_count:
            self.drop_metrics(list(BACKBONE_BY_METRIC), "no example of the sample could be read.")
        if min(self._sampled_count, len(self.real_features)) < 2:
            self.drop_metrics(("fid", "kid"), "a distribution needs at least two images.")
        self._describe_metrics()
        means, scores = super().aggregate_scores(), {}
        for method in (*self.models, *self.baseline_names):
            features = self.features[method]
            values = means.get(method, {}) | (self.score_distribution(torch.stack(features)) if features else {})
            scores[method] = {metric: values[metric] for metric in self.metrics}
        return scores

    def _load_network[Network: (InceptionFeatures, Lpips)](self, network_class: type[Network]) -> Network | None:
        metrics = [name for name in self.metrics if BACKBONE_BY_METRIC.get(name) == network_class.repository]
        try:
            return network_class(self.first_model.device) if metrics and self.models else None
        except GuideganError as error:
            self.drop_metrics(metrics, str(error))
            return None

    def _flush_grid(self) -> None:
        if self._grid_rows and self.options.out:
            self.write_grid(make_image_grid(self._grid_rows), self.options.out, "sheet")
        self._grid_rows = []

    def _describe_metrics(self) -> None:
        names_by_method = defaultdict(list)
        for metric in self.metrics:
            backbone = BACKBONE_BY_METRIC.get(metric)
            image_count = self._sampled_count if backbone else len(self.example_scores)
            self.details["measures"][metric] = {"backbone": backbone, "images": image_count}
            names_by_method[f"{backbone or 'pixels'}, {image_count} images"].append(metric.upper())
        self.notes[:0] = [f"{', '.join(names)}: {method}" for method, names in names_by_method.items()]

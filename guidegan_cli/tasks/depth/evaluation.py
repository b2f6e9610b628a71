"""Scoring depth upsampling and completion as the published benchmarks do."""

import logging
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from PIL import Image

from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, prefix_errors
from guidegan_cli.evaluation.evaluator import Evaluator
from guidegan_cli.evaluation.results import Metrics
from guidegan_cli.media.image_grid import make_image_grid
from guidegan_cli.tasks.depth import protocols
from guidegan_cli.tasks.depth.baselines import interpolate_linearly, upsample_bicubic
from guidegan_cli.tasks.depth.comparison import make_comparison_row
from guidegan_cli.tasks.depth.layouts import RgbdFrame, RgbdRecord, find_rgbd_records, get_sample_record
from guidegan_cli.tasks.depth.model import DepthModel, DepthRequest
from guidegan_cli.tasks.depth.options import DOWNSAMPLING_PROTOCOLS, DepthEvaluationOptions

logger = logging.getLogger(__name__)
BASELINE_NAMES = {"holes": "nearest", "sparse": "linear"}

type Method = Callable[[np.ndarray, Image.Image], np.ndarray]  # It is never given the ground truth.


class DepthEvaluator(Evaluator[DepthModel, DepthEvaluationOptions, RgbdRecord]):
    baseline_names = ("bicubic", *BASELINE_NAMES.values())

    def __init__(self, models: Mapping[str, DepthModel], options: DepthEvaluationOptions) -> None:
        super().__init__(models, options)
        if options.data is None:
            logger.info("No `data` was given, so this uses the disparity of scikit-image's Middlebury motorcycle.")
        self.protocol = options.resolve_protocol(all(record.has_sensor_depth for record in self.examples))
        is_downsampled = self.protocol in DOWNSAMPLING_PROTOCOLS
        request = DepthRequest(protocol=self.protocol if is_downsampled else None, quality=options.quality)
        for model in models.values():
            model.check_request(request)
        self.methods: dict[str, Method] = {name: partial(_predict, x, request) for name, x in self.models.items()}
        self.baseline_names = (BASELINE_NAMES.get(self.protocol, "bicubic"),)
        self.methods[self.baseline_names[0]] = interpolate_linearly if self.protocol == "sparse" else upsample_bicubic
        self._masks = protocols.read_hole_masks(options.masks) if options.masks else []
        self._rng = np.random.default_rng(0)
        self.title = f"{self.protocol} protocol" + (f", ×{options.scale}" if is_downsampled else "")
        self.file_label = self.protocol + (f"_x{options.scale}" if is_downsampled else "")
        scale = options.scale if is_downsampled else None
        self.details |= {"protocol": self.protocol, "scale": scale, "quality": options.quality}

    def find_examples(self, split: Split) -> list[RgbdRecord]:
        return find_rgbd_records(self.options.data, split) if self.options.data else [get_sample_record()]

    def score_example(self, example: RgbdRecord) -> dict[str, Metrics]:
        frame, outputs, scores = example.read(), {}, {}
        with prefix_errors(example.name):
            sample = self._make_sample(frame)
            for name, method in self.methods.items():
                if not self.example_scores:  # The first call sets up what later ones reuse, and is not timed.
                    method(sample.depth, sample.guide)
                earlier_seconds = self.model_seconds[name]
                with self.time_method(name):
                    outputs[name] = method(sample.depth, sample.guide)
                seconds = self.model_seconds[name] - earlier_seconds
                scores[name] = sample.compute_errors(outputs[name]) | {"seconds": seconds}
        if self.options.out:
            rows = [make_comparison_row(sample, output, name) for name, output in outputs.items()]
            self.write_grid(make_image_grid(rows), self.options.out, example.name)
        return scores

    def _make_sample(self, frame: RgbdFrame) -> protocols.DepthEvaluationSample:
        if self.protocol == "sensor":
            return protocols.make_sensor_sample(frame)
        if self.protocol == "sparse":
            return protocols.make_sparse_sample(frame, self._rng)
        if self.protocol == "holes":
            return protocols.make_hole_sample(frame, self._select_mask(frame) if self._masks else self._rng)
        return protocols.make_upsampling_sample(frame, self.options.scale, self.protocol)

    def _select_mask(self, frame: RgbdFrame) -> np.ndarray:
        """Return the masks of the frame's size in turn."""
        if not (masks := [mask for mask in self._masks if mask.shape == frame.depth.shape]):
            height, width = frame.depth.shape
            raise GuideganError(f"is {width}×{height}, and no depth map in {self.options.masks} has that size.")
        return masks[len(self.example_scores) % len(masks)]


def _predict(model: DepthModel, request: DepthRequest, depth: np.ndarray, guide: Image.Image) -> np.ndarray:
    return model.predict_arrays(depth, guide, request).depth

"""Processing depth maps as users store them: in any type, with any hole marker, and with a renderer's sky."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from guidegan_cli.inference.guides import GuideReader
from guidegan_cli.inference.input_files import InputFile
from guidegan_cli.inference.predictor import Predictor, SidecarWriters
from guidegan_cli.media.depth.holes import DepthConvention, find_wide_holes, mask_low_confidence
from guidegan_cli.media.depth.io import DEPTH_HANDLER, read_depth, write_depth
from guidegan_cli.media.handlers import GUIDE_IMAGE_HANDLER, GuideHandler
from guidegan_cli.ops.conversion import hwc_to_nchw, image_to_uint8
from guidegan_cli.tasks.depth.capture_reader import create_capture_reader, select_depth_files
from guidegan_cli.tasks.depth.checks import check_depth_matches_guide
from guidegan_cli.tasks.depth.model import DepthModel, DepthOutput, DepthRequest
from guidegan_cli.tasks.depth.options import DepthOptions
from guidegan_cli.tasks.depth.resampling import stretch_to_aspect
from guidegan_cli.tasks.depth.sidecars import PointCloudWriter, write_preview
from guidegan_cli.tasks.depth.temporal import TemporalFilter

MIN_FAR_PLANE_RATIO = 100  # A maximum this many times any other value is a renderer's background.
CONFIDENCE_HANDLER = GuideHandler(input_suffixes=DEPTH_HANDLER.input_suffixes, read=read_depth)


class DepthPredictor(Predictor[DepthModel, DepthOptions, np.ndarray]):
    """Its guides are the photo and, if `options.confidence` is set, the confidence map."""

    input_handler, guide_handler = DEPTH_HANDLER, GUIDE_IMAGE_HANDLER

    def __init__(self, model: DepthModel, options: DepthOptions) -> None:
        super().__init__(model, options)
        self.request = DepthRequest(**options.model_dump(include={"protocol", "quality", "denoise", "uncertainty"}))
        model.check_request(self.request)
        self._temporal_filter = TemporalFilter() if options.temporal else None
        self._point_cloud_writer = PointCloudWriter(options) if options.ply else None
        suffixes = {"preview": "_preview.jpg", "uncertainty": "_uncertainty.tif", "ply": ".ply"}
        self.sidecar_suffixes = {key: suffix for key, suffix in suffixes.items() if getattr(options, key)}

    def select_inputs(self, files: list[InputFile]) -> list[InputFile]:
        return select_depth_files(files)

    def create_guide_readers(self, input_files: Sequence[InputFile]) -> list[GuideReader]:
        readers = [create_capture_reader(self.options.guide[0], GUIDE_IMAGE_HANDLER, "photo")]
        if self.options.confidence is not None:
            readers.append(create_capture_reader(self.options.confidence, CONFIDENCE_HANDLER, "confidence"))
        return readers

    def read_guides(self, sources: Sequence[Any]) -> list[Any]:
        confidence = self.options.confidence
        return [*super().read_guides(sources), *([] if confidence is None else [read_depth(confidence)])]

    def predict(self, depth: np.ndarray, /, *guides: Any) -> Iterator[np.ndarray]:
        """Yield depth of the guide's size, in the input's unit and type, and then its uncertainty if requested."""
        yield from (
            array for array in self._predict(depth, self._infer_convention(depth), *guides) if array is not None
        )

    def predict_with_sidecars(self, depth: np.ndarray, /, *guides: Any) -> Iterator[tuple[np.ndarray, SidecarWriters]]:
        convention, writers = self._infer_convention(depth), SidecarWriters()
        result, uncertainty = self._predict(depth, convention, *guides)
        if self.options.preview:
            writers["preview"] = partial(write_preview, result, convention)
        if uncertainty is not None:
            writers["uncertainty"] = partial(write_depth, uncertainty)
        if self._point_cloud_writer:
            writers["ply"] = self._point_cloud_writer.prepare(result, convention, guides[0])
        yield result, writers

    def _predict(
        self, depth: np.ndarray, convention: DepthConvention, guide: Image.Image, confidence: np.ndarray | None = None
    ) -> DepthOutput[np.ndarray]:
        options = self.options
        depth = depth if confidence is None else mask_low_confidence(depth, confidence, convention)
        standardized, offset = convention.standardize(depth)
        valid = standardized > 0
        if options.stretch:
            standardized = stretch_to_aspect(standardized, guide.size[::-1])
        check_depth_matches_guide(standardized if options.stretch else depth, guide)
        keeps_measurements = depth.shape == guide.size[::-1] and not options.denoise
        if keeps_measurements and (options.keep_holes or valid.all()) and not (options.uncertainty or options.temporal):
            return DepthOutput(depth.copy(), None)
        output, uncertainty = self._predict_layers(standardized, guide)
        output = output - offset if offset else output
        if self._temporal_filter:
            is_estimate = ~valid if keeps_measurements else np.ones(output.shape, bool)
            depth_tensor, measured, mask = map(hwc_to_nchw, (output, standardized.astype(np.float64), is_estimate))
            output = self._temporal_filter.apply(depth_tensor, measured, image_to_uint8(guide), mask)[0, 0].numpy()
        output = convention.cast(output, depth.dtype)
        if keeps_measurements:  # Adding and subtracting the offset could round them.
            np.copyto(output, depth, where=valid)
        uncertainty = None if uncertainty is None else uncertainty.astype(np.float32)
        if options.keep_holes or options.max_hole_size:
            return self._restore_holes(DepthOutput(output, uncertainty), depth, ~valid)
        return DepthOutput(output, uncertainty)

    def _infer_convention(self, depth: np.ndarray) -> DepthConvention:
        return DepthConvention.infer(depth, self.options.invalid, self.options.relative)

    def _predict_layers(self, depth: np.ndarray, guide: Image.Image) -> DepthOutput[np.ndarray]:
        """Process a far plane's mask apart from the scene, since any blend of the two would be far from both."""
        far_value = depth.max()
        is_far = depth == far_value
        if not 0 < depth.max(where=~is_far, initial=0) < far_value / MIN_FAR_PLANE_RATIO:
            return self.model.predict_arrays(depth, guide, self.request)
        scene, uncertainty = self.model.predict_arrays(np.where(is_far, 0, depth), guide, self.request)
        mask_request = replace(self.request, denoise=False, uncertainty=False)
        layers, _ = self.model.predict_arrays((depth > 0) * (np.float32(1) + is_far), guide, mask_request)
        return DepthOutput(np.where(layers > 1.5, far_value, scene), uncertainty)

    def _restore_holes(
        self, result: DepthOutput[np.ndarray], depth: np.ndarray, holes: np.ndarray
    ) -> DepthOutput[np.ndarray]:
        """Mark the holes that are to stay empty as the input marks them."""
        output, uncertainty = result
        nearest = np.ix_(*map(_get_nearest_indices, depth.shape, output.shape))
        holes = holes[nearest]
        if self.options.max_hole_size and not self.options.keep_holes:
            holes = find_wide_holes(holes, self.options.max_hole_size)
        np.copyto(output, depth[nearest], where=holes)
        if np.ma.is_masked(depth):
            output = np.ma.array(output, mask=np.ma.getmaskarray(depth)[nearest] & holes)
        return DepthOutput(output, None if uncertainty is None else np.where(holes, np.float32(np.nan), uncertainty))


def _get_nearest_indices(sample_count: int, pixel_count: int) -> np.ndarray:
    return (2 * np.arange(pixel_count) + 1) * sample_count // (2 * pixel_count)

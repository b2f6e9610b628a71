"""Scoring texture transfer, beside the sketch, the mean photo and another photo's patch."""

from contextlib import suppress
from functools import cached_property
from zlib import crc32

import numpy as np
from PIL import Image

from guidegan_cli.data.sampling import get_permutation
from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, prefix_errors
from guidegan_cli.media.image_grid import GridCell, make_thumbnail
from guidegan_cli.media.sketch import compute_foreground_mask
from guidegan_cli.tasks.paired.evaluation import PairedEvaluationSample, PairedEvaluator
from guidegan_cli.tasks.texture.layouts import SketchRecord, find_sketch_records
from guidegan_cli.tasks.texture.model import TextureModel
from guidegan_cli.tasks.texture.options import PatchPlacement, TextureOptions
from guidegan_cli.tasks.texture.patches import Square, sample_square
from guidegan_cli.tasks.texture.predictor import TexturePredictor


class TextureEvaluator(PairedEvaluator[TextureModel, SketchRecord]):
    baseline_names, file_label = ("other_patch", "sketch", "mean_image"), "texture"

    def find_examples(self, split: Split) -> list[SketchRecord]:
        return find_sketch_records(self.options.data, split)[0]

    def load_sample(self, example: SketchRecord) -> PairedEvaluationSample[TextureModel]:
        sketch, photo = example.read()
        ground_truth = make_thumbnail(photo, self.image_size)
        (left, top, width), patch = self._crop_patch(example, ground_truth)
        x_scale, y_scale = np.divide(sketch.size, ground_truth.size)
        at = PatchPlacement((left + width / 2) * x_scale, (top + width / 2) * y_scale, width * min(x_scale, y_scale))

        def predict(model: TextureModel, guide: Image.Image = patch) -> Image.Image:
            with prefix_errors(example.path):
                return next(TexturePredictor(model, TextureOptions(at=(at,))).predict(sketch, guide))

        (mean_photo, other_patches), preview = self._baseline_data, sketch.resize(ground_truth.size)
        preview.paste(patch, (left, top))
        other_output = predict(self.first_model, other_patches[example])
        baseline_outputs = {"other_patch": other_output, "sketch": sketch, "mean_image": mean_photo}
        return PairedEvaluationSample([GridCell(preview, "input")], predict, baseline_outputs, ground_truth)

    def _crop_patch(self, example: SketchRecord, photo: Image.Image) -> tuple[Square, Image.Image]:
        pixels, rng = (
            np.asarray(photo),
            np.random.default_rng([self.options.seed, crc32(example.name.encode(errors="replace"))]),
        )
        square = sample_square(compute_foreground_mask(pixels), rng)
        return square, Image.fromarray(pixels[square.window])

    @cached_property
    def _baseline_data(self) -> tuple[Image.Image, dict[SketchRecord, Image.Image]]:
        """The mean photo, and for each example the patch of the next one in a seeded order."""
        size, patches = self.image_size, {}
        total = np.zeros((size, size, 3))
        for index in get_permutation(len(self.examples), self.options.seed):
            with suppress(GuideganError):  # It is reported when it is scored.
                example = self.examples[index]
                photo = make_thumbnail(example.read()[1], size)
                total += np.asarray(photo.resize((size, size)))
                patches[example] = self._crop_patch(example, photo)[1]
        first, *others = patches.values()
        mean_photo = Image.fromarray(np.rint(total / len(patches)).astype(np.uint8))
        return mean_photo, dict(zip(patches, [*others, first], strict=True))

"""Training a texture model."""

from collections.abc import Iterator

import numpy as np
from PIL import Image
from torch import Tensor

from guidegan_cli.media.image_grid import GridCell, make_image_grid
from guidegan_cli.ops.conversion import hwc_to_nchw, uint8_to_image
from guidegan_cli.tasks.paired.training import SAMPLE_ROW_COUNT, VALIDATION_COUNT, PairedTrainingModule
from guidegan_cli.tasks.texture.architectures import PatchMaps
from guidegan_cli.tasks.texture.config import TextureConfig, TextureModelSpec
from guidegan_cli.tasks.texture.dataset import TextureDataset
from guidegan_cli.tasks.texture.model import TextureModel
from guidegan_cli.tasks.texture.patches import Patch
from guidegan_cli.tasks.texture.synthetic_textures import generate_fabric

SAMPLE_FABRIC_COUNT = 2


class TextureTrainingModule(PairedTrainingModule[TextureConfig, TextureDataset, TextureModel]):
    @classmethod
    def build_model(cls, config: TextureConfig) -> TextureModel:
        return TextureModel(TextureModelSpec(arch=config.arch, network=config.network))

    def preprocess_batch(self, batch: list[Tensor]) -> list[Tensor]:
        (stroke_map, photo, *patch_maps), architecture = batch, self.model.architecture
        return [*architecture.prepare_inputs(stroke_map, PatchMaps(*patch_maps)), architecture.encode(photo)]

    def iter_validation_pairs(self, model: TextureModel) -> Iterator[tuple[Tensor, Tensor]]:
        rng = np.random.default_rng(0)
        for example in self.dataset.get_validation_examples(VALIDATION_COUNT):
            output = model.generate_from_patches(example.stroke_map, [example.sample_patch(rng)])
            yield output, hwc_to_nchw(example.photo)

    def render_samples(self, model: TextureModel) -> Image.Image:
        """Show each sketch with its own patch, with the previous row's, and with synthetic fabrics."""
        rng, rows = np.random.default_rng(0), list[list[GridCell]]()
        examples = self.dataset.get_validation_examples(SAMPLE_ROW_COUNT)
        patches = [example.sample_patch(rng) for example in examples]
        for row, ((stroke_map, photo, _), patch) in enumerate(zip(examples, patches, strict=True)):
            fabrics = [generate_fabric(patch.square.width, rng) for _ in range(SAMPLE_FABRIC_COUNT)]
            others = [Patch.from_image(Image.fromarray(x), patch.square) for x in (patches[row - 1].pixels, *fabrics)]
            cells = [GridCell(Image.fromarray(photo), "ground truth")]
            for guide in (patch, *others):
                sketch = np.dstack([255 - stroke_map] * 3)
                sketch[guide.square.window] = guide.pixels
                output = uint8_to_image(model.generate_from_patches(stroke_map, [guide]))
                cells += [GridCell(Image.fromarray(sketch), "input"), GridCell(output, "result")]
            rows.append([GridCell(cell.image) for cell in cells] if rows else cells)
        return make_image_grid(rows)

"""A texture model."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.tasks.paired.model import PairedModel
from guidegan_cli.tasks.texture.architectures import FastTextureArchitecture, PaperTextureArchitecture, PatchMaps
from guidegan_cli.tasks.texture.config import TextureModelSpec
from guidegan_cli.tasks.texture.patches import Patch


class TextureModel(PairedModel[TextureModelSpec]):
    task = "texture"
    spec_class = TextureModelSpec

    def __init__(self, spec: TextureModelSpec) -> None:
        super().__init__(spec)
        self.architecture = FastTextureArchitecture() if spec.arch == "fast" else PaperTextureArchitecture()
        self.network, self.channels = self.architecture.build_network(spec.network), self.architecture.channels

    @torch.no_grad()
    def generate(self, stroke_map: Tensor, patch_maps: PatchMaps) -> Tensor:
        """Return (N, 3, side, side) uint8 on the CPU, from an (N, 1, side, side) uint8 stroke map."""
        image, guide = (tensor.to(self.device) for tensor in self.architecture.prepare_inputs(stroke_map, patch_maps))
        return self.architecture.decode(self.network(image, guide)).cpu()

    def generate_from_patches(self, stroke_map: np.ndarray, patches: Sequence[Patch], scale: int = 1) -> Tensor:
        """`patches` lie in a square whose side is `scale` times the stroke map's, and so does the output."""
        upsampled = stroke_map.repeat(scale, 0).repeat(scale, 1)
        patch_maps = PatchMaps.from_patches(upsampled, patches, self.spec.network.tiling)
        return self.generate(hwc_to_nchw(stroke_map), patch_maps)

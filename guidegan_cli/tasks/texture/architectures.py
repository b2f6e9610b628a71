"""The two architectures, each with the form in which it takes sketches and patches and gives photos."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from guidegan_cli.nn.guided_generator import GuidedGenerator
from guidegan_cli.nn.guided_layouts import UNetLayout
from guidegan_cli.ops.color import lab_to_rgb, rgb_to_lab
from guidegan_cli.ops.conversion import denormalize_to_uint8, hwc_to_nchw, normalize_uint8
from guidegan_cli.tasks.paired.config import PairedNetworkConfig
from guidegan_cli.tasks.texture.config import Tiling
from guidegan_cli.tasks.texture.networks import GUIDE_INPUT_CHANNELS, FastTextureNetwork
from guidegan_cli.tasks.texture.patches import Patch, compute_region_labels


class PatchMaps(NamedTuple):
    """The patches, spread over the square. All are (N, C, side, side)."""

    pattern: Tensor  # uint8: each patch, tiled over its region
    means: Tensor  # that patch's mean color, from 0 to 255
    mask: Tensor  # whether a patch itself lies there

    @classmethod
    def from_patches(cls, stroke_map: np.ndarray, patches: Sequence[Patch], tiling: Tiling) -> "PatchMaps":
        region_labels, side = compute_region_labels(stroke_map, patches), len(stroke_map)
        means = np.array([patch.pixels.mean((0, 1)) for patch in patches], np.float32).take(region_labels, 0)
        pattern, mask = np.zeros((side, side, 3), np.uint8), np.zeros((side, side), bool)
        for index, patch in enumerate(patches):
            np.copyto(pattern, patch.tile(side, tiling), where=(region_labels == index)[..., None])
            mask[patch.square.window] = True
        return cls(hwc_to_nchw(pattern), hwc_to_nchw(means), hwc_to_nchw(mask))


class TextureArchitecture(ABC):
    """Stroke maps, (N, 1, side, side), and photos, (N, 3, side, side), are uint8."""

    channels: tuple[int, int]

    @abstractmethod
    def build_network(self, config: PairedNetworkConfig) -> nn.Module: ...

    @abstractmethod
    def prepare_inputs(self, stroke_map: Tensor, patch_maps: PatchMaps) -> tuple[Tensor, Tensor]:
        """Return the network's input and guide."""

    @abstractmethod
    def encode(self, photo: Tensor) -> Tensor: ...

    @abstractmethod
    def decode(self, output: Tensor) -> Tensor: ...


class PaperTextureArchitecture(TextureArchitecture):
    """Colors are CIELAB. The guide is ones outside the patches, with a mask of ±1."""

    channels = 1, 4

    def build_network(self, config: PairedNetworkConfig) -> nn.Module:
        return GuidedGenerator(UNetLayout(config.width), *self.channels, 3, config)

    def prepare_inputs(self, stroke_map: Tensor, patch_maps: PatchMaps) -> tuple[Tensor, Tensor]:
        colors = rgb_to_lab(patch_maps.pattern).where(patch_maps.mask, 1)
        return 1 - stroke_map / 127, torch.cat([colors, 2 * patch_maps.mask.float() - 1], 1)

    def encode(self, photo: Tensor) -> Tensor:
        return rgb_to_lab(photo)

    def decode(self, output: Tensor) -> Tensor:
        return lab_to_rgb(output)


class FastTextureArchitecture(TextureArchitecture):
    """Each patch is tiled over its region, so that the network need not propagate it.

    The network is not told where the patch lay: it would keep the pattern there alone, and the square would show.
    """

    channels = 1, GUIDE_INPUT_CHANNELS

    def build_network(self, config: PairedNetworkConfig) -> nn.Module:
        return FastTextureNetwork(config.width)

    def prepare_inputs(self, stroke_map: Tensor, patch_maps: PatchMaps) -> tuple[Tensor, Tensor]:
        return stroke_map / 254, torch.cat(
            [normalize_uint8(patch_maps.means), (patch_maps.pattern - patch_maps.means) / 127.5], 1
        )

    def encode(self, photo: Tensor) -> Tensor:
        return normalize_uint8(photo)

    def decode(self, output: Tensor) -> Tensor:
        return denormalize_to_uint8(output)

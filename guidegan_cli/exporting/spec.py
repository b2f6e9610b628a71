"""A task's description of one graph to export."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from guidegan_cli.media.images import read_image
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.ops.shapes import Size

type NamedArrays = dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True)
class ExportSpec:
    """One exported file. Images go in and out as (H, W, 3) uint8.

    Attributes:
        function: What is traced. Its parameter names are the graph's input names.
        dynamic_axes: For each input of variable size, the names of its first two axes.
        make_inputs: Returns example inputs, in order, for an image of a given (height, width).
        compute_expected: Returns what `translate` gives for those inputs.
        tolerance: The allowed mean absolute difference from that.
        stem_suffix: What is appended to the file's stem.
        metadata: JSON values to store in the file.
    """

    function: Callable[..., Tensor]
    dynamic_axes: Mapping[str, tuple[str, str]]
    make_inputs: Callable[[Size], NamedArrays]
    compute_expected: Callable[..., Any]
    tolerance: float = 1
    output_name: str = "result"
    stem_suffix: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def input_names(self) -> list[str]:
        return list(signature(self.function).parameters)


def load_sample_photo(size: Size, index: int = 0) -> np.ndarray:
    return np.array(read_image(get_sample_photo_paths()[index]).resize(size[::-1], Image.Resampling.BILINEAR))

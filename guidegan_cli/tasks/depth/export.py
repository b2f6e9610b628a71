"""A depth model's graph, which treats its input as a sensor's."""

import numpy as np
from PIL import Image
from torch import Tensor

from guidegan_cli.exporting.spec import ExportSpec, NamedArrays
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.ops.shapes import Size
from guidegan_cli.tasks.depth.layouts import get_sample_record
from guidegan_cli.tasks.depth.model import DepthModel

EXAMPLE_SCALE = 3.3
TOLERANCE = 0.005  # for disparities of about 30


def get_export_specs(model: DepthModel) -> list[ExportSpec]:
    def upsample(depth: Tensor, guide: Tensor) -> Tensor:
        return model.predict(hwc_to_nchw(depth), hwc_to_nchw(guide)).depth[0, 0]

    spec = ExportSpec(
        function=upsample,
        dynamic_axes={"depth": ("rows", "columns"), "guide": ("height", "width")},
        make_inputs=_make_inputs,
        compute_expected=lambda depth, guide: model.predict_arrays(depth, Image.fromarray(guide)).depth,
        tolerance=TOLERANCE,
    )
    return [spec]


def _make_inputs(size: Size) -> NamedArrays:
    """Return the motorcycle, with its own narrow holes and one wide hole."""
    (height, width), (photo, disparity) = size, map(Image.fromarray, get_sample_record().read()[:2])
    low_res_size = round(width / EXAMPLE_SCALE), round(height / EXAMPLE_SCALE)
    depth = np.array(disparity.resize(low_res_size, Image.Resampling.NEAREST))
    depth[: len(depth) // 3, : len(depth) // 2] = 0
    return {"depth": depth, "guide": np.array(photo.resize((width, height), Image.Resampling.BILINEAR))}

"""A pix2pix model's graph, which takes and returns (H, W, C) in the types of its training data."""

import numpy as np
from torch import Tensor

from guidegan_cli.exporting.spec import ExportSpec, NamedArrays, load_sample_photo
from guidegan_cli.ops.conversion import hwc_to_nchw, nchw_to_hwc
from guidegan_cli.ops.shapes import Size
from guidegan_cli.tasks.pix2pix.model import Pix2PixModel
from guidegan_cli.tasks.pix2pix.options import Pix2PixOptions
from guidegan_cli.tasks.pix2pix.predictor import Pix2PixPredictor


def get_export_specs(model: Pix2PixModel) -> list[ExportSpec]:
    input_format, output_format = model.spec.input_format, model.spec.output_format

    def generate(image: Tensor) -> Tensor:
        return nchw_to_hwc(model.generate(hwc_to_nchw(image.float()), input_format, output_format))

    def make_inputs(size: Size) -> NamedArrays:
        (low, high), photo = input_format.value_range, load_sample_photo(size)[..., : input_format.channels]
        return {"image": np.ascontiguousarray(low + photo * ((high - low) / 255), input_format.dtype)}

    spec = ExportSpec(
        function=generate,
        dynamic_axes={"image": ("height", "width")},
        make_inputs=make_inputs,
        compute_expected=Pix2PixPredictor(model, Pix2PixOptions()).generate,
        tolerance=np.ptp(output_format.value_range) / 255,
        metadata={"to": model.spec.domains[model.spec.to]},
    )
    return [spec]

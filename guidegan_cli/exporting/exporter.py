"""Tracing a model's graphs, and keeping their files only if they match `translate`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as symbolic_shapes_config

from guidegan_cli.errors import GuideganError
from guidegan_cli.exporting.formats import EXPORT_FORMATS, GraphRunner
from guidegan_cli.exporting.results import ExportedFile
from guidegan_cli.exporting.spec import ExportSpec
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.ops.shapes import Size
from guidegan_cli.progress import Progress, ProgressCallback

logger = logging.getLogger(__name__)
TRACED_SIZE = 1100, 1500
VERIFIED_SIZES = (101, 75), (560, 867)


class _FunctionModule(nn.Module):
    """Registers no parameters, so that only those which the function reads are exported."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs).contiguous()


def trace_spec(spec: ExportSpec) -> ExportedProgram:
    inputs = spec.make_inputs(TRACED_SIZE)
    dynamic_shapes: tuple[Any, ...] = tuple(
        {0: Dim.DYNAMIC, 1: Dim.DYNAMIC} if name in spec.dynamic_axes else None for name in inputs
    )
    # Without `backed_size_oblivious`, every side of every feature map is assumed to stay above one.
    with torch.no_grad(), symbolic_shapes_config.patch(backed_size_oblivious=True):  # type: ignore[attr-defined]
        tensors = tuple(map(torch.from_numpy, inputs.values()))
        return torch.export.export(_FunctionModule(spec.function), tensors, dynamic_shapes=(dynamic_shapes,))


def measure_difference(spec: ExportSpec, run_graph: GraphRunner, size: Size) -> float:
    """Return the mean absolute difference between the graph and `translate`, for an input of `size`."""
    inputs = spec.make_inputs(size)
    actual, expected = run_graph(inputs), np.asarray(spec.compute_expected(*inputs.values()), float)
    return float(np.abs(actual - expected).mean()) if actual.shape == expected.shape else np.inf


def export_specs(
    specs: Sequence[ExportSpec], outputs: Sequence[OutputFile], format_name: str, progress: ProgressCallback | None
) -> list[ExportedFile]:
    """Write all the files or none."""
    export_format, differences = EXPORT_FORMATS[format_name], []
    with ExitStack() as staged_files:
        for spec, output in zip(specs, outputs, strict=True):
            logger.info("Exporting %s.", output.path)
            temporary_path = staged_files.enter_context(output.stage())
            export_format.write(trace_spec(spec), spec, temporary_path)
            run_graph = export_format.load(temporary_path)
            differences.append(float(np.max([measure_difference(spec, run_graph, size) for size in VERIFIED_SIZES])))
            if not differences[-1] <= spec.tolerance:
                raise GuideganError(
                    f"{output.path}: not kept, since it differs from `translate` by {differences[-1]:.3g} on average, "
                    f"where {spec.tolerance} is allowed. Try the other `format`, or a newer torch."
                )
            if progress:
                progress(Progress(len(differences), len(specs)))
    return [
        ExportedFile(
            path=output.path,
            inputs=spec.input_names,
            output=spec.output_name,
            difference=difference,
            to=spec.metadata.get("to"),
        )
        for spec, output, difference in zip(specs, outputs, differences, strict=True)
    ]

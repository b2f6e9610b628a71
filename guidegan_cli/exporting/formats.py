"""Writing a traced program as ONNX or as a `torch.export` archive, and running the written file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import ExportedProgram

from guidegan_cli.exporting.spec import ExportSpec, NamedArrays

ONNX_OPSET = 18  # the first in which Resize can antialias

type GraphRunner = Callable[[NamedArrays], np.ndarray]


class ExportFormat(NamedTuple):
    write: Callable[[ExportedProgram, ExportSpec, Path], None]
    load: Callable[[Path], GraphRunner]


def _encode_metadata(spec: ExportSpec) -> dict[str, str]:
    return {key: json.dumps(value) for key, value in spec.metadata.items()}


def _write_onnx(program: ExportedProgram, spec: ExportSpec, path: Path) -> None:
    from onnxscript.optimizer import optimize_ir  # Deferred: only ONNX needs it.

    onnx_program: Any = torch.onnx.export(
        program, opset_version=ONNX_OPSET, output_names=[spec.output_name], verbose=False, optimize=False
    )
    model = onnx_program.model
    optimize_ir(model, num_iterations=1)  # A second iteration takes as long, and onnxruntime repeats its work anyway.
    for value, name in zip(model.graph.inputs, spec.input_names, strict=True):
        value.name = name
    onnx_program.rename_axes(
        {
            value.shape[axis].value: name
            for value in model.graph.inputs
            for axis, name in enumerate(spec.dynamic_axes.get(value.name, ()))
        }
    )
    for node in model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which contain local paths
    model.metadata_props.update(_encode_metadata(spec))
    onnx_program.save(path, external_data=False)


def _load_onnx(path: Path) -> GraphRunner:
    from onnxruntime import InferenceSession  # Deferred: only ONNX needs it.

    session = InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def _write_pt2(program: ExportedProgram, spec: ExportSpec, path: Path) -> None:
    program.example_inputs = None
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It contains local paths.
    with path.open("wb") as file:
        torch.export.save(program, file, extra_files=_encode_metadata(spec))


def _load_pt2(path: Path) -> GraphRunner:
    module = torch.export.load(path).module()
    return lambda inputs: module(*map(torch.from_numpy, inputs.values())).numpy()


EXPORT_FORMATS = {"onnx": ExportFormat(_write_onnx, _load_onnx), "pt2": ExportFormat(_write_pt2, _load_pt2)}

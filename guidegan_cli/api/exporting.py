"""Exporting models from Python."""

from pathlib import Path

from guidegan_cli.api.environment import preserve_environment
from guidegan_cli.api.models import load
from guidegan_cli.checkpoints.header import read_task
from guidegan_cli.checkpoints.resolution import get_model_name, resolve_model_path
from guidegan_cli.errors import UsageError
from guidegan_cli.exporting.output_paths import allocate_outputs, select_format
from guidegan_cli.exporting.results import ExportResult
from guidegan_cli.files.paths import StrPath
from guidegan_cli.progress import ProgressCallback


@preserve_environment()
def export(
    model: StrPath = "monet",
    *,
    out: StrPath | None = None,
    format: str | None = None,
    progress: ProgressCallback | None = None,
) -> ExportResult:
    """Write a model's graphs for inputs of any size, and verify them against `translate`, as `guidegan export` does.

    Args:
        model: A model, as `load` takes it.
        out: A file or a directory. The default is the working directory.
        format: "onnx" or "pt2". The default is that of `out`'s suffix, or else "onnx".
        progress: Called after each graph.

    Example:
        >>> session = onnxruntime.InferenceSession(guidegan_cli.export("depth").outputs[0])
    """
    output_path = Path(out or ".")
    format_name, model_path = select_format(format, output_path), resolve_model_path(model)
    task = read_task(model_path)
    if task.export_specs is None:
        raise UsageError(f"{model}: a {task.name} model cannot be exported.")

    from guidegan_cli.exporting.exporter import export_specs

    specs = task.export_specs.load()(load(model, "cpu").model)
    stem_suffixes = [spec.stem_suffix for spec in specs]
    outputs = allocate_outputs(get_model_name(model, model_path), output_path, format_name, stem_suffixes)
    return ExportResult(format_name, export_specs(specs, outputs, format_name, progress))

import logging
import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.output import run_command

EXPORTER_LOGGERS = ("torch.onnx", "torch._export", "onnx_ir", "onnxscript")


def export(
    model: options.ModelName = "monet",
    output_format: Annotated[
        str | None, Option("--format", metavar="onnx|pt2", help="Default: that of --out's suffix, or onnx.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="PATH", help="A file or a directory. Default: here.")
    ] = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Write a model as ONNX or as a torch.export program, for any input size, and verify it against translate.

    Example: guidegan export --model depth --out depth.onnx
    """
    with run_command(as_json, debug) as printer, warnings.catch_warnings():
        if not debug:  # The exporters' warnings concern torch's internals.
            warnings.simplefilter("ignore")
            for name in EXPORTER_LOGGERS:
                logging.getLogger(name).setLevel(logging.ERROR)
        result = guidegan_cli.export(model, out=out, format=output_format)
        record = {"format": result.format, "outputs": result.outputs, "files": [vars(file) for file in result.files]}
        printer.print_result(record, "\n".join(map(str, result.outputs)))

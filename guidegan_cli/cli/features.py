from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.output import run_command
from guidegan_cli.errors import UsageError
from guidegan_cli.inference.results import FileResult


def features(
    input_path: Annotated[Path, Argument(metavar="INPUT", help="A depth map, a person or a sketch.", readable=False)],
    guide: options.Guides = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help=f"{options.MODEL_HELP} Default: depth.")
    ] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="PATH", help="An image file or a directory. Default: here.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed that selects the channels. Default: 0.")] = None,
    person: options.Person = None,
    pose: options.Poses = None,
    frame: options.Frame = None,
    at: options.Placements = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Show five channels of both branches, before and after each feature transformation.

    Example: guidegan features depth.png --guide photo.jpg
    """
    keywords: dict[str, Any] = {"guide": guide, "seed": seed, "person": person, "pose": pose, "frame": frame, "at": at}
    with run_command(as_json, debug) as printer:
        from guidegan_cli.api.models import select_model

        if not guide:
            raise UsageError("This command needs `guide`.")
        path = guidegan_cli.load(select_model(model, keywords), device).write_features(input_path, out, **keywords)
        printer.print_file_results([FileResult(input=input_path, outputs=[path])])

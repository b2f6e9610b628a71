from pathlib import Path
from typing import Annotated

from typer import Option

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.console import print_error, print_message
from guidegan_cli.cli.output import run_command


def demo(
    out: Annotated[Path | None, Option("--out", "-o", metavar="PATH", help="A directory. Default: demo/.")] = None,
    device: options.Device = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Run the built-in models on scikit-image's samples: stylize three photos, and upsample a depth map.

    Example: guidegan demo
    """
    with run_command(as_json, debug) as printer:
        results = guidegan_cli.run_demo(out, device)
        for result in results:
            if result.error:
                print_error(result.error)
        printer.print_file_results(results)
        print_message(f"Open the *_grid.jpg files and the motorcycle in {results[-1].outputs[0].parent} first.")
        print_message("For your own files:\n  guidegan translate photo.jpg --z-samples 8")
        print_message("  guidegan translate depth.png --guide photo.jpg")

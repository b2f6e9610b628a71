from typing import Annotated

from typer import Argument

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.output import run_command


def presets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Print this preset, as TOML to copy and edit.")] = None,
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """List the training presets, or print one.

    Example: guidegan presets cat2dog > mine.toml
    """
    with run_command(as_json, debug) as printer:
        if name:
            preset = guidegan_cli.read_preset(name)
            printer.print_result({"name": preset.name, "preset": preset.values}, preset.text.rstrip())
            return
        rows = [
            {"name": preset.name, "task": preset.values["task"], "description": preset.values["description"]}
            for preset in guidegan_cli.list_presets()
        ]
        name_width, task_width = (max(len(row[key]) for row in rows) for key in ("name", "task"))
        lines = (f"{row['name']:{name_width}}  {row['task']:{task_width}}  {row['description']}" for row in rows)
        printer.print_result({"presets": rows}, "\n".join(lines))

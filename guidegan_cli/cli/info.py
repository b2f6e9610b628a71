from typing import Annotated

from typer import Argument

import guidegan_cli
from guidegan_cli.cli import options
from guidegan_cli.cli.output import run_command


def info(
    model: Annotated[str, Argument(metavar="MODEL", help=options.MODEL_HELP)],
    as_json: options.AsJson = False,
    debug: options.Debug = False,
) -> None:
    """Describe a model.

    Example: guidegan info monet
    """
    with run_command(as_json, debug) as printer:
        from guidegan_cli.config.overrides import flatten_config

        record = guidegan_cli.get_info(model)
        values = {key: ", ".join(map(str, x)) if isinstance(x, tuple) else x for key, x in flatten_config(record)}
        key_width = max(map(len, values))
        printer.print_result(record, "\n".join(f"{key:{key_width}}  {value}" for key, value in values.items()))

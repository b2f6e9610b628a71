"""Runs commands in this process."""

import json

from typer.testing import CliRunner

from guidegan_cli.cli import app


def run_cli(*args, status=0):
    result = CliRunner().invoke(app, [str(arg) for arg in args], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_cli_json(*args, status=0):
    return json.loads(run_cli(*args, "--json", status=status).stdout)


def get_error_line(*args, status=1):
    """Return the one error line of a command that must fail."""
    (line,) = [line for line in run_cli(*args, status=status).stderr.splitlines() if line.startswith("error: ")]
    return line

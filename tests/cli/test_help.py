import pytest
from typer.main import get_command

from guidegan_cli.cli import app
from guidegan_cli.registry import get_task
from tests.helpers.cli import run_cli


@pytest.mark.parametrize("command", get_command(app).commands)
def test_help_shows_no_python_type(command):
    help_text = run_cli(command, "--help").stdout
    assert help_text.startswith("Usage: ") and not set("<{") & set(help_text)


@pytest.mark.parametrize("task", ["miso", "depth", "pose", "texture"])
def test_train_help_lists_the_layouts_of_the_named_task(task):
    help_text = " ".join(run_cli("train", task, "--help").stdout.split())
    assert all(layout in help_text for layout in get_task(task).layouts)

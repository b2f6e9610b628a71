"""The command as it is installed and met."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.main import get_command

from guidegan_cli import __version__
from guidegan_cli.cli import app
from tests.helpers.cli import run_cli
from tests.helpers.paths import PROJECT_ROOT
from tests.helpers.training import TINY_DEPTH


def run_subprocess(*args, **environment):
    command = [sys.executable, "-m", "guidegan_cli", *map(str, args)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_wheel_holds_every_file_and_runs_outside_the_checkout(tmp_path, depth_dataset):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=PROJECT_ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    for path in (*PROJECT_ROOT.glob("guidegan_cli/**/*.*"), *PROJECT_ROOT.glob("presets/*")):
        inside = path.relative_to(PROJECT_ROOT).as_posix().removeprefix("guidegan_cli/")
        assert path.suffix == ".pyc" or Path("site/guidegan_cli", inside).exists()
    site = str(tmp_path / "site")
    assert site in run_subprocess("info", "monet", PYTHONPATH=site).stdout
    run_subprocess(
        "train", "depth", "--preset", "nyu", "--data", depth_dataset, "--steps", 1, *TINY_DEPTH, PYTHONPATH=site
    )
    assert Path("runs/nyu/report.html").exists()


@pytest.mark.parametrize("name", get_command(app).commands)
def test_each_command_has_an_example_and_is_in_the_reference(name):
    assert f"Example: guidegan {name}" in run_cli(name, "--help").stdout
    reference = (PROJECT_ROOT / "docs/reference/cli.md").read_text(encoding="utf-8")
    flags = [flag for option in get_command(app).commands[name].params for flag in option.opts if flag[0] == "-"]
    assert [word for word in (name, *flags) if f"`{word}" not in reference] == []


def test_version_and_completion():
    assert run_cli("--version").stdout == f"guidegan {__version__}\n"
    typed = {"_GUIDEGAN_COMPLETE": "complete_bash", "COMP_WORDS": "guidegan tra", "COMP_CWORD": "1"}
    assert run_subprocess(**typed).stdout.split() == ["translate", "train"]


def test_color_follows_the_environment():
    def has_color(**environment):
        return "\x1b[" in run_subprocess("presets", "nope", TERM="xterm", **{"NO_COLOR": ""} | environment).stderr

    assert [has_color(FORCE_COLOR="1"), has_color(FORCE_COLOR="1", NO_COLOR="1"), has_color()] == [
        True,
        False,
        False,
    ]


def test_a_pipe_gets_the_results_alone_whatever_its_encoding(photo):
    done = run_subprocess("translate", photo.rename("写.png"), "--device", "cpu", PYTHONIOENCODING="cp1252")
    assert done.stdout == "translated/\\u5199_monet.png\n"
    assert done.stderr == "Using the model monet on cpu.\nTranslating to monet.\n"

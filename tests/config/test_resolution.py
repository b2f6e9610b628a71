import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guidegan_cli.config.overrides import parse_overrides
from guidegan_cli.config.resolution import dump_toml, resolve_config
from guidegan_cli.errors import UsageError
from tests.helpers.cli import get_error_line, run_cli, run_cli_json

TABLE_3 = {  # info, cycle, and the default target
    "celeba": (0.05, 10, "female"),
    "monet2photo": (0.05, 50, "monet"),
    "cat2dog": (0.07, 10, "dog"),
    "summer2winter": (0.10, 50, "winter"),
    "edges2shoes": (0.05, 10, "shoes"),
    "edges2handbags": (0.05, 10, "handbags"),
}


@pytest.mark.parametrize("preset", TABLE_3)
def test_presets_hold_the_supplements_settings(preset):
    info, cycle, to = TABLE_3[preset]
    config = resolve_config("miso", preset, {"arch": "paper"})
    assert config.lambdas.model_dump() == {"adv": 1, "info": info, "cycle": cycle, "kl": 0.01, "lat": 1}
    assert (config.network.size, config.network.style_dim, config.batch_size, config.to) == (128, 7, 8, to)
    optimizer = config.optimizer
    assert (optimizer.lr, optimizer.betas, optimizer.muon_lr, optimizer.decay_fraction) == (0.0002, (0.5, 0.999), 0, 0)


def test_a_dry_run_needs_no_data_and_writes_nothing():
    record = run_cli_json(
        "train", "miso", "--preset", "cat2dog", "--arch", "paper", "--dry-run", "--set", "lambdas.kl=2"
    )
    assert record["parameters"]["generator"] == 10_982_691
    assert record["config"]["lambdas"]["kl"] == 2
    assert not list(Path().iterdir())


def test_layers_apply_in_order():
    Path("mine.toml").write_text("seed = 1\nbatch_size = 2\nsteps = 9\n[fast]\nseed = 2\nbatch_size = 3\n")
    assert resolve_config("miso", "mine.toml", {"arch": "paper"}).seed == 1
    config = resolve_config("miso", "mine.toml", {"batch_size": 5})
    assert (config.seed, config.batch_size, config.steps, config.minutes) == (2, 5, 9, None)


def test_a_printed_preset_works_as_a_file_saved_on_windows():
    Path("cat2dog.toml").write_text(run_cli("presets", "cat2dog").stdout, encoding="utf-8-sig", newline="\r\n")
    assert resolve_config("miso", "cat2dog.toml", {}) == resolve_config("miso", "cat2dog", {})
    assert {row["name"] for row in run_cli_json("presets")["presets"]} == {
        *TABLE_3,
        "artwork",
        "painting",
        "monet",
        "horse2zebra",
        "facades",
        "nyu",
        "deepfashion",
        *(f"texture-{name}" for name in ("shoes", "handbags", "clothes")),
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "lambdas.cylce=1"], "Did you mean 'lambdas.cycle'?"),
        (["--set", "lr=1"], "Did you mean 'optimiser.lr'?"),
        (["--set", "batch_size=0"], "batch_size = 0"),
        (["--set", "optimiser.lr=nan"], "finite"),
        (["--set", "cycle"], "KEY=VALUE"),
        (["--preset", "cat2dgo"], "Did you mean 'cat2dog'?"),
        (["--arch", "papre"], "Did you mean 'paper'?"),
        ([], "--data"),
    ],
)
def test_invalid_settings_are_usage_errors(options, message):
    assert message in get_error_line("train", "miso", *options, status=2)


def test_an_error_in_a_preset_names_its_file():
    Path("mine.toml").write_text("[fast.lambdas]\ninof = 1\n")
    assert "mine.toml: There is no setting 'lambdas.inof'" in get_error_line(
        "train", "miso", "--preset", "mine.toml", status=2
    )


@given(st.text(), st.integers(0, 2**32 - 1), st.floats(0, 1e6))
def test_a_written_configuration_reads_back_the_same(text, seed, weight):
    config = resolve_config("miso", None, {"description": text, "seed": seed, "lambdas": {"kl": weight}})
    assert resolve_config("miso", None, tomllib.loads(dump_toml(config))) == config


@given(st.sampled_from(["data", "data.domains", "shares.cycled", "arch", "task", "steps", "a.b", "."]), st.text())
def test_any_setting_is_taken_or_rejected_cleanly(key, value):
    try:
        config = resolve_config("miso", None, parse_overrides([f"{key}={value}"]))
    except UsageError as error:
        assert key.split(".")[-1][:4] in str(error)
    else:
        assert config.task == "miso"


@pytest.mark.parametrize("command", [["--help"], ["presets"], ["train", "miso"], ["translate", "x", "--seed", "-1"]])
def test_help_and_usage_errors_do_not_wait_for_torch(command):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "guidegan_cli", *command], capture_output=True)
    assert done.returncode == (0 if command[0] in ("--help", "presets") else 2)
    assert b"typer" in done.stderr
    assert b" torch" not in done.stderr
    assert b" numpy" not in done.stderr or command[0] == "translate"  # safetensors imports it to read a header.

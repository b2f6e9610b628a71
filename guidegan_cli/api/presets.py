"""The built-in training presets."""

from dataclasses import dataclass
from typing import Any

from guidegan_cli.config.presets import get_preset_path, list_preset_names, read_toml
from guidegan_cli.files.text import read_text


@dataclass(frozen=True)
class Preset:
    """A preset's file, as parsed `values` and as TOML `text`."""

    name: str
    values: dict[str, Any]
    text: str


def list_presets() -> list[Preset]:
    return [read_preset(name) for name in list_preset_names()]


def read_preset(name: str) -> Preset:
    """Return a built-in preset by name, or a `.toml` file."""
    path = get_preset_path(name)
    return Preset(path.stem, read_toml(path), read_text(path))

"""Layering an architecture's defaults, a preset and overrides into one validated configuration."""

from collections.abc import Iterator
from pathlib import Path

import tomli_w
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from guidegan_cli.config.base import LENGTH_KEYS, RawConfig, TrainConfig
from guidegan_cli.config.overrides import flatten_config, merge_configs
from guidegan_cli.config.presets import get_default_data_root, get_preset_path, read_toml
from guidegan_cli.errors import UsageError, check_choice, prefix_errors, suggest_choice
from guidegan_cli.registry import get_task

CHANGEABLE_ON_RESUME = {*LENGTH_KEYS, "log_every", "save_every", "precision", "compile", "tensorboard", "backbone"}
CHANGEABLE_ON_RESUME |= {"data.root", "data.cache_mb", "data.workers", "cuda_graph"}
CHANGEABLE_ON_RESUME |= {"perceptual_backbone", "transformer_backbone"}


def resolve_config(task: str, preset: str | None, overrides: RawConfig) -> TrainConfig:
    """Apply, in order: the architecture's defaults, the preset, its `[fast]` or `[paper]` table, and the overrides."""
    config_class = get_task(task).config.load()
    preset_path = get_preset_path(preset) if preset else None
    preset_values = read_toml(preset_path) if preset_path else {}
    arch_tables = {name: preset_values.pop(name, {}) for name in config_class.arch_defaults}
    arch = str(overrides.get("arch", preset_values.get("arch", "fast")))
    check_choice("architecture", arch, arch_tables)
    if not all(isinstance(table, dict) for table in arch_tables.values()):
        raise UsageError(f"{preset_path}: 'fast' and 'paper' must be tables. To choose one, write arch = \"{arch}\".")
    implied = config_class.get_implied_defaults(merge_configs(preset_values, arch_tables[arch], overrides))
    raw_config = merge_configs({"task": task, "arch": arch}, config_class.arch_defaults[arch], implied)
    if preset_path:
        named_values = {"preset": preset_path.stem, "data": {"root": str(get_default_data_root(preset_path.stem))}}
        raw_config = _apply_layers(raw_config, named_values, preset_values, arch_tables[arch])
        with prefix_errors(preset_path):
            validate_config(task, raw_config)
    return validate_config(task, _apply_layers(raw_config, overrides))


def resolve_resumed_config(task: str, stored_path: Path, preset: str | None, overrides: RawConfig) -> TrainConfig:
    """Return a run's stored configuration. Overrides may change its length and its paths, but not its recipe."""
    stored = read_config(task, stored_path)
    preset_name = {"preset": get_preset_path(preset).stem} if preset else {}
    config = validate_config(task, _apply_layers(stored.model_dump(), preset_name, overrides))
    old_values, new_values = _get_recipe(stored), _get_recipe(config)
    changes = [
        f"{key} from {old_values[key]!r} to {new!r}" for key, new in new_values.items() if new != old_values[key]
    ]
    if changes:
        raise UsageError(f"{stored_path}: `resume` cannot change {'; '.join(changes)}. Start a new run with `init`.")
    return config


def read_config(task: str, path: Path) -> TrainConfig:
    raw_config = read_toml(path)
    with prefix_errors(path):
        return validate_config(task, raw_config)


def dump_toml(config: TrainConfig) -> str:
    return tomli_w.dumps(config.model_dump(exclude_none=True))


def validate_config(task: str, raw_config: RawConfig) -> TrainConfig:
    """Return the task's configuration object, or raise a `UsageError` that names the first invalid key."""
    if raw_config.get("task") != task:
        raise UsageError(f"This configuration is for the task '{raw_config.get('task')}', not '{task}'.")
    config_class = get_task(task).config.load()
    try:
        return config_class.model_validate(raw_config)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(map(str, details["loc"]))
        if details["type"] == "extra_forbidden":
            valid_keys = [name for name, _ in iter_fields(config_class)]
            misplaced = next((name for name in valid_keys if name.endswith(f".{details['loc'][-1]}")), key)
            raise UsageError(f"There is no setting '{key}'. {suggest_choice(misplaced, valid_keys)}") from error
        if isinstance(details["input"], dict) and details["type"] == "value_error":  # a conflict between fields
            raise UsageError(f"{key and f'{key}: '}{details['ctx']['error']}.") from error
        raise UsageError(f"{key} = {details['input']!r}: {details['msg']}.") from error


def iter_fields(config_class: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Yield each field, nested ones included, with its dotted key."""
    for name, field in config_class.model_fields.items():
        key = prefix + (field.alias or name)
        yield key, field
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from iter_fields(field.annotation, f"{key}.")


def _get_recipe(config: TrainConfig) -> RawConfig:
    values = {key: value for key, value in flatten_config(config.model_dump()) if key not in CHANGEABLE_ON_RESUME}
    return values | config.get_fixed_values()


def _apply_layers(raw_config: RawConfig, *layers: RawConfig) -> RawConfig:
    for layer in layers:
        # A new length replaces the old one in any unit. Otherwise `steps` would still end at the default's minutes.
        sets_length = any(key in layer for key in LENGTH_KEYS)
        raw_config = merge_configs(raw_config, dict.fromkeys(LENGTH_KEYS) if sets_length else {}, layer)
    return raw_config

"""Nested configuration dictionaries: parsing overrides, merging and flattening."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from os import PathLike, fspath
from typing import Any

from guidegan_cli.errors import UsageError

type Overrides = Mapping[str, Any] | Iterable[str] | str


def parse_overrides(overrides: Overrides | None) -> dict[str, Any]:
    """Turn `{"a.b": 1}`, `{"a": {"b": 1}}`, `"a.b=1"` or `["a.b=1"]` into `{"a": {"b": 1}}`."""
    if isinstance(overrides, Mapping):
        items = [(key, _normalize_value(value)) for key, value in overrides.items()]
    else:
        items = list(map(_parse_assignment, [overrides] if isinstance(overrides, str) else overrides or ()))
    return merge_configs(*(_nest(key, value) for key, value in items))


def merge_configs(*configs: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested dictionaries. Later values take precedence."""
    merged: dict[str, Any] = {}
    for config in configs:
        for key, value in config.items():
            are_both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merge_configs(merged[key], value) if are_both_tables else value
    return merged


def flatten_config(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value with its dotted key."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flatten_config(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _normalize_value(value: Any) -> Any:
    if isinstance(value, Mapping):
        return parse_overrides(value)
    return fspath(value) if isinstance(value, PathLike) else value


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    """A value that is not valid TOML is a string, so paths need no quotes."""
    key, equals_sign, text = (part.strip() for part in assignment.partition("="))
    if not key or not equals_sign:
        raise UsageError(f"`set` takes KEY=VALUE, as in lambdas.cycle=5, not '{assignment}'.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return key, text


def _nest(dotted_key: str, value: Any) -> dict[str, Any]:
    return reduce(lambda inner, name: {name: inner}, reversed(dotted_key.split(".")), value)

"""The names of a dataset's two domains."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from guidegan_cli.errors import UsageError


def _check_distinct(names: tuple[str, str]) -> tuple[str, str]:
    if not all(names) or names[0].lower() == names[1].lower():
        raise ValueError("the two domains need different names")
    return names


DomainNames = Annotated[tuple[str, str], AfterValidator(_check_distinct)]


def get_domain_index(domains: tuple[str, str], name: str) -> Literal[0, 1] | None:
    """Return 0 for the first domain's name or `a`, 1 for the second's or `b`, and None for anything else."""
    names = [domains[0].lower(), domains[1].lower(), "a", "b"]
    if name.lower() not in names:
        return None
    return 1 if names.index(name.lower()) % 2 else 0


def resolve_target_index(names: tuple[str, str], configured_names: tuple[str, str], to: str) -> Literal[0, 1]:
    """Return the index of `to`. The directories may have `names` of their own, in place of a preset's."""
    for candidates in (names, configured_names):
        if (index := get_domain_index(candidates, to)) is not None:
            return index
    raise UsageError(f"`to` is '{to}', but the domains are '{names[0]}' (a) and '{names[1]}' (b).")

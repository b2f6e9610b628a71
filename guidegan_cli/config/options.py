"""The base class of a function's keyword options, and the field types that several tasks share."""

import re
from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from guidegan_cli.errors import UsageError

MAX_SEED = 2**32 - 1


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Return a list's items, or a single value as a 1-tuple. Strings, arrays and tensors are single values."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def parse_numbers(value: str | Sequence[float]) -> list[float]:
    """Return the numbers in `"1,2"`, `"1x2"` or `(1, 2)`, or an empty list if any is not a finite number."""
    try:
        numbers = [float(part) for part in (re.split("[,xX×]", value) if isinstance(value, str) else value)]
    except (ValueError, TypeError):
        return []
    return numbers if all(map(isfinite, numbers)) else []


Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
type OneOrMore[T] = Annotated[tuple[T, ...], BeforeValidator(as_tuple)]


class BaseOptions(BaseModel):
    """Validated options. Each field is named after its Python keyword, which is also its command-line flag."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], subject: str) -> Self:
        """Validate a caller's keywords. A value of `None` selects the default.

        Args:
            keywords: Values by field name.
            subject: What takes the options, for error messages, such as "A depth model".

        Raises:
            UsageError: A keyword is unknown, or its value is invalid.
        """
        try:
            return cls.model_validate({name: value for name, value in keywords.items() if value is not None})
        except ValidationError as error:
            details = error.errors()[0]
            name = details["loc"][0]
            if details["type"] == "extra_forbidden":
                raise UsageError(f"{subject} takes no `{name}`.") from error
            if details["type"] == "missing":
                raise UsageError(f"{subject} needs `{name}`.") from error
            value = "" if details["type"] == "too_long" else f" {details['input']!r}"
            reason = details["msg"].removeprefix("Value error, ").rstrip(".")
            raise UsageError(f"Invalid `{name}`{value}: {reason}{'.' * (reason[-1] != '?')}") from error

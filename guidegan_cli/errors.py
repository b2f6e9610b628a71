"""Exceptions whose message is one line for the user: the cause and, where there is one, the remedy.

Messages name an option as its Python keyword in backticks, such as `resume` or `arch="paper"`. The command line
rewrites those as flags.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class GuideganError(Exception):
    """The job cannot be done with these files or on this machine."""


class UsageError(GuideganError):
    """The options or the configuration are invalid, whatever the files contain."""


class MissingDataError(GuideganError):
    """The dataset directory does not exist, or has no recognized layout."""


def suggest_choice(word: str, choices: Iterable[str], max_count: int | None = None) -> str:
    """Return a sentence that offers the closest choice, or lists up to `max_count` choices if none is close."""
    names = list(choices)
    if matches := get_close_matches(word, names, n=1):
        return f"Did you mean '{matches[0]}'?"
    remainder = " and others" if max_count and len(names) > max_count else ""
    return f"Choose from: {', '.join(names[:max_count])}{remainder}."


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise UsageError(f"There is no {kind} '{name}'. {suggest_choice(name, choices)}")


def check_range(keyword: str, value: float, minimum: float, maximum: float) -> None:
    if not minimum <= value <= maximum:
        raise UsageError(f"`{keyword}` must be from {minimum} to {maximum}, not {value}.")


def summarize_error(error: BaseException) -> str:
    """Return an exception's cause in one line, without the file name that an `OSError` repeats."""
    return getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def prefix_errors(subject: object) -> Iterator[None]:
    """Start the message of any `GuideganError` from the block with `subject`, which is usually a path."""
    try:
        yield
    except GuideganError as error:
        raise type(error)(f"{subject}: {error}") from error

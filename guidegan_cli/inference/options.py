"""The `translate` options that all tasks, or all guided tasks, have."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from guidegan_cli.config.options import BaseOptions, OneOrMore, Seed
from guidegan_cli.registry import TaskSpec

MAX_FRAME_COUNT = 600


class TranslateOptions(BaseOptions):
    """The base of each task's options."""

    seed: Seed = 0

    def get_sources(self) -> tuple[Any, ...]:
        """Return the images and files that the options refer to, which no output may overwrite."""
        return ()

    def get_guides(self) -> tuple[Any, ...]:
        return ()


class GuidedOptions(TranslateOptions):
    """The base of the options of a task that needs a guide."""

    guide: Annotated[OneOrMore[Any], Field(max_length=MAX_FRAME_COUNT)] = ()

    def get_guides(self) -> tuple[Any, ...]:
        return self.guide


def parse_translate_options(task: TaskSpec, keywords: Mapping[str, Any]) -> TranslateOptions:
    return task.options.load().from_keywords(keywords, subject=f"A {task.name} model")

"""The guide files of a batch of input files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from guidegan_cli.files.matching import FileMatcher
from guidegan_cli.inference.input_files import InputFile
from guidegan_cli.media.handlers import GuideHandler


@dataclass(frozen=True)
class GuideReader:
    """Reads one `guide` option.

    Attributes:
        sources: Everything that the option refers to, which no output may overwrite.
        read: Returns an input's guide.
    """

    sources: Sequence[Any]
    read: Callable[[InputFile], Any]

    @classmethod
    def from_option(cls, source: Any, handler: GuideHandler, input_files: Sequence[InputFile]) -> Self:
        """Take a source that all inputs share, or a directory with a matching file for each."""
        if not isinstance(source, str | PathLike) or not Path(source).is_dir():
            return cls.from_shared(source, handler)
        matcher = FileMatcher(Path(source), handler.input_suffixes, handler.stem_suffix)
        if handler.reads_directories and not any(matcher.has_match(file.relative_path) for file in input_files):
            return cls(matcher.files, cls.from_shared(source, handler).read)
        return cls.from_matcher(matcher, handler)

    @classmethod
    def from_shared(cls, source: Any, handler: GuideHandler) -> Self:
        guide = handler.read(source)
        return cls([source], lambda _: guide)

    @classmethod
    def from_matcher(cls, matcher: FileMatcher, handler: GuideHandler) -> Self:
        return cls(matcher.files, lambda file: handler.read(matcher.find_match(file.path, file.relative_path)))

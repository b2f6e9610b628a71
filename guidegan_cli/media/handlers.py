"""How each kind of data is read and written, so that `translate` need not know which kind it handles."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.image_writing import IMAGE_OUTPUT_SUFFIXES, write_image
from guidegan_cli.media.images import IMAGE_SUFFIXES, composite_on_white, read_image
from guidegan_cli.media.sources import Source


@dataclass(frozen=True, kw_only=True)
class MediaHandler[Item]:
    """The input and output of a task. `get_output_suffix` takes the input's path."""

    input_suffixes: Collection[str]
    output_suffixes: Collection[str]
    read: Callable[[Source], Item]
    write: Callable[[Item, OutputFile], object]
    render_preview: Callable[[Item], Image.Image]
    get_output_suffix: Callable[[Path], str]


@dataclass(frozen=True, kw_only=True)
class GuideHandler:
    """The guide of a task.

    Attributes:
        allows_multiple: Whether one input may have several guides.
        stem_suffix: What the tools that make such files append to the image's stem.
        reads_directories: Whether a directory in which no file matches an input is read as a single guide.
    """

    input_suffixes: Collection[str]
    read: Callable[[Any], Any]
    allows_multiple: bool = False
    stem_suffix: str = ""
    reads_directories: bool = False


GUIDE_IMAGE_HANDLER = GuideHandler(input_suffixes=IMAGE_SUFFIXES, read=read_image)
IMAGE_HANDLER = MediaHandler(
    input_suffixes=IMAGE_SUFFIXES,
    output_suffixes=IMAGE_OUTPUT_SUFFIXES,
    read=read_image,
    write=write_image,
    render_preview=composite_on_white,
    get_output_suffix=lambda _: ".png",
)

"""The base classes that apply a model to inputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.inference.guides import GuideReader
from guidegan_cli.inference.input_files import InputFile
from guidegan_cli.inference.options import TranslateOptions
from guidegan_cli.media.handlers import GuideHandler, MediaHandler
from guidegan_cli.nn.model import Model

# By key, the functions that write a result's sidecars: additional files that present it in other forms.
SidecarWriters = dict[str, Callable[[OutputFile], object]]


class Predictor[TaskModel: Model[Any], Options: TranslateOptions, Item](ABC):
    """A model with its options fixed, ready for any number of inputs.

    Attributes:
        input_handler: Reads the inputs and writes the outputs.
        guide_handler: Reads the guides, if the task takes any.
        target: What the outputs are, for their file names. It defaults to the task's name.
        labels: A caption for each output of one input.
        sidecar_suffixes: By key, what replaces the result's suffix in the name of each sidecar.
    """

    input_handler: MediaHandler[Any]
    guide_handler: ClassVar[GuideHandler | None] = None

    def __init__(self, model: TaskModel, options: Options) -> None:
        self.model, self.options = model, options
        self.target, self.labels = model.task, [model.task]
        self.sidecar_suffixes: dict[str, str] = {}

    def select_inputs(self, files: list[InputFile]) -> list[InputFile]:
        """Return the files to translate, in order, of those that one directory holds."""
        return files

    def create_guide_readers(self, input_files: Sequence[InputFile]) -> list[GuideReader]:
        """Return a reader for each of the `guides` that `predict` takes."""
        if not (handler := self.guide_handler):
            return []
        return [GuideReader.from_option(source, handler, input_files) for source in self.options.get_guides()]

    def read_guides(self, sources: Sequence[Any]) -> list[Any]:
        """Return the `guides` that `predict` takes, for an input that is not a file."""
        return [self.guide_handler.read(source) for source in sources] if self.guide_handler else []

    def describe(self) -> dict[str, Any]:
        """Return the task-specific fields of `translate --json`, which are the same for every input."""
        return {}

    @abstractmethod
    def predict(self, source: Item, /, *guides: Any) -> Iterator[Item]:
        """Yield the outputs for one input, lazily, so that many large ones are never in memory together."""

    def predict_with_sidecars(self, source: Item, /, *guides: Any) -> Iterator[tuple[Item, SidecarWriters]]:
        return ((result, {}) for result in self.predict(source, *guides))


class VideoPredictor[TaskModel: Model[Any], Options: TranslateOptions, Item](Predictor[TaskModel, Options, Item]):
    """A predictor that also translates video."""

    @abstractmethod
    def calibrate_shot(self, index: int, frames: Iterable[Image.Image]) -> Callable[[Image.Image], Image.Image]:
        """Return the function that gives output `index` for each frame of a shot, given a sample of its `frames`."""


class AnimationPredictor[TaskModel: Model[Any], Options: TranslateOptions](Predictor[TaskModel, Options, Image.Image]):
    """A predictor whose outputs for one input are the frames of one animation."""

    @abstractmethod
    def count_frames(self, guides: Sequence[Any]) -> int:
        """Return the number of images that `predict` yields for these guides."""

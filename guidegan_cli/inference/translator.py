"""The base class of what `guidegan_cli.load` returns."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from guidegan_cli.config.options import as_tuple
from guidegan_cli.errors import GuideganError, UsageError, prefix_errors
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.files.paths import StrPath, find_unused_path
from guidegan_cli.inference.features import iter_transforms, render_features
from guidegan_cli.inference.file_runner import FileTranslationJob
from guidegan_cli.inference.input_files import InputFile
from guidegan_cli.inference.options import parse_translate_options
from guidegan_cli.inference.output_paths import check_not_input, is_file_output
from guidegan_cli.inference.predictor import Predictor
from guidegan_cli.inference.results import FileResult
from guidegan_cli.media.image_writing import IMAGE_OUTPUT_SUFFIXES, write_image
from guidegan_cli.media.sources import Source
from guidegan_cli.nn.model import Model
from guidegan_cli.progress import Progress, ProgressCallback
from guidegan_cli.registry import get_task

logger = logging.getLogger(__name__)
DEFAULT_OUTPUT_DIRECTORY = Path("translated")


class Translator[TaskModel: Model[Any], Output]:
    """A loaded model. Each task's subclass lists the options that its methods take.

    An input, a style or a guide is a path, a file's bytes, a binary file object, a Pillow image, an (H, W) or
    (H, W, C) array, or a (C, H, W) tensor. Images are uint8, uint16, or float in [0, 1].
    """

    def __init__(self, model: TaskModel) -> None:
        self.model = model
        self._task = get_task(model.task)

    def translate(self, image: Source, **options: Any) -> list[Output]:
        """Return the outputs for one input.

        Raises:
            GuideganError: An input cannot be read, or an option is invalid.
        """
        return self.translate_batch([image], **options)[0]

    def translate_batch(
        self, images: Iterable[Source], guides: Iterable[Source] | None = None, **options: Any
    ) -> list[list[Output]]:
        """Return the outputs for each input. Styles and shared guides are read once.

        Args:
            images: A list of inputs, an (N, C, H, W) tensor or an (N, H, W, C) array.
            guides: One guide for each input, in the same forms. The option `guide` instead applies to all inputs.
            **options: As for `translate`.
        """
        inputs, input_guides = _list_batch("images", images), None if guides is None else _list_batch("guides", guides)
        if input_guides is None:
            predictor = self._create_predictor(options)
            shared_guides = predictor.read_guides(predictor.options.get_guides())
            return [list(predictor.predict(predictor.input_handler.read(image), *shared_guides)) for image in inputs]
        if len(input_guides) != len(inputs) or options.get("guide") is not None:
            raise UsageError(f"`guides` needs one guide for each of the {len(inputs)} inputs, and no `guide`.")
        if not inputs:
            return []
        predictor = self._create_predictor(options | {"guide": input_guides[0]})
        for guide in input_guides[1:]:
            self._check_guide_count(len(as_tuple(guide)))
        return [
            list(predictor.predict(predictor.input_handler.read(image), *predictor.read_guides(as_tuple(guide))))
            for image, guide in zip(inputs, input_guides, strict=True)
        ]

    def translate_files(
        self,
        inputs: StrPath | Sequence[StrPath],
        out: StrPath | None = None,
        *,
        format: str | None = None,
        skip_existing: bool = False,
        progress: ProgressCallback | None = None,
        on_result: Callable[[FileResult], object] | None = None,
        **options: Any,
    ) -> list[FileResult]:
        """Translate files and directories, as `guidegan translate` does. A file that fails does not stop the others.

        Args:
            inputs: Files, or directories to search at any depth.
            out: A directory or, for one input, a file. The default is `translated/`.
            format: The outputs' file type, such as "png", "jpg" or "webp". Videos keep their own.
            skip_existing: Whether to leave outputs that exist as they are, instead of writing under new names.
            progress: Called after each input.
            on_result: Called with each input's result as soon as its files are written.
            **options: As for `translate`. A `guide` may be a directory of files named as the inputs are.

        Example:
            >>> results = guidegan_cli.load("monet").translate_files("holiday", "painted", format="jpg")
            >>> failed = [result.input for result in results if result.error]
        """
        predictor, paths = self._create_predictor(options), [Path(path) for path in as_tuple(inputs)]
        job = FileTranslationJob(predictor, paths, Path(out or DEFAULT_OUTPUT_DIRECTORY), format, skip_existing)
        logger.info("Translating to %s.", predictor.target)
        results, details = [], predictor.describe()
        for result in (replace(result, details=details) for result in job):
            results.append(result)
            if on_result:
                on_result(result)
            if progress:
                progress(Progress(len(results), len(job)))
        return results

    def write_features(self, input_path: StrPath, out: StrPath | None = None, **options: Any) -> Path:
        """Write an image grid of a guided model's feature maps, as `guidegan features` does, and return its path."""
        guide_handler = self._task.predictor.load().guide_handler
        if not guide_handler or not any(iter_transforms(self.model)):
            raise GuideganError(
                f"This {self.model.task} model has no feature transforms to show. Choose another `model`."
            )
        predictor, input_file, output_path = (
            self._create_predictor(options),
            InputFile(Path(input_path)),
            Path(out or "."),
        )
        readers = predictor.create_guide_readers([input_file])
        if is_file_output(output_path, IMAGE_OUTPUT_SUFFIXES):
            check_not_input(output_path, [input_path, *(source for reader in readers for source in reader.sources)])
            output = OutputFile(output_path, overwrite=True)
        else:
            output = OutputFile(find_unused_path(output_path / f"{input_file.path.stem}_features", ".png"))
        source, guides = predictor.input_handler.read(input_path), [reader.read(input_file) for reader in readers]
        with prefix_errors(input_path):
            image = render_features(predictor, source, guides)
        write_image(image, output)
        return output.path

    def _create_predictor(self, keywords: Mapping[str, Any]) -> Predictor[Any, Any, Any]:
        options = parse_translate_options(self._task, keywords)
        self._check_guide_count(len(options.get_guides()))
        return self._task.predictor.load()(self.model, options)

    def _check_guide_count(self, guide_count: int) -> None:
        if handler := self._task.predictor.load().guide_handler:
            if not guide_count:
                raise UsageError(f"A {self._task.name} model needs `guide`.")
            if guide_count > 1 and not handler.allows_multiple:
                raise UsageError(f"A {self._task.name} model takes one `guide`.")


def _list_batch(keyword: str, batch: Iterable[Source]) -> list[Source]:
    """Reject a single source, which would otherwise be iterated over by character, byte or line."""
    if isinstance(batch, str | bytes | PathLike | IOBase | Image.Image):
        raise UsageError(f"`{keyword}` must be a list or a batched array, not one {type(batch).__name__}.")
    return list(batch)

"""Translating files, with reading and writing on other threads while the network runs."""

import logging
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from guidegan_cli.errors import GuideganError, UsageError, check_choice, prefix_errors
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.inference.input_files import InputFile, find_input_files, record_outputs
from guidegan_cli.inference.output_paths import Destination, OutputPathAllocator, check_not_input, is_file_output
from guidegan_cli.inference.predictor import AnimationPredictor, Predictor, VideoPredictor
from guidegan_cli.inference.results import FileResult
from guidegan_cli.media.image_grid import GridCell, make_square_grid, make_thumbnail
from guidegan_cli.media.image_writing import ANIMATION_SUFFIXES, MAX_ANIMATION_SIZE, write_animation, write_image
from guidegan_cli.media.video import VIDEO_OUTPUT_SUFFIXES, VIDEO_SUFFIXES, get_video_output_suffix, is_video

logger = logging.getLogger(__name__)
WRITER_THREAD_COUNT = 2
MAX_PENDING_WRITES = 2  # bounds memory, however many outputs there are

type Write = tuple[OutputFile, Callable[[OutputFile], object]]


@dataclass
class _WorkItem:
    """One input file on its way through reading, prediction and writing."""

    input_file: InputFile
    destination: Destination = field(default_factory=lambda: Destination([]))
    source: Any = None
    guides: list[Any] = field(default_factory=list)
    is_animation: bool = False
    is_skipped: bool = False
    writes: list[Future[Any]] = field(default_factory=list)
    error: str | None = None
    damage: str | None = None  # an error after which the outputs were still written

    def wait_for_result(self) -> FileResult:
        try:
            for write in self.writes:
                write.result()
        except GuideganError as error:
            self.error = self.error or str(error)
        if self.error:
            return FileResult(input=self.input_file.path, error=self.error)
        return FileResult(
            input=self.input_file.path,
            outputs=[output.path for output in self.destination.results],
            grid=self.destination.grid.path if self.destination.grid else None,
            sidecars={key: output.path for key, output in self.destination.sidecars.items()},
            error=self.damage,
            skipped=self.is_skipped,
        )


class FileTranslationJob:
    """Iterate over it to translate every file, in order. A file that fails does not stop the others."""

    def __init__(
        self,
        predictor: Predictor[Any, Any, Any],
        paths: Sequence[Path],
        output_path: Path,
        output_format: str | None = None,
        skip_existing: bool = False,
    ) -> None:
        self.predictor, self.handler, self.skip_existing = predictor, predictor.input_handler, skip_existing
        self.listing_failures: list[FileResult] = []
        self.input_files = [file for path in paths for file in self._find_inputs(path, output_path)]
        has_video = any(is_video(file.path) for file in self.input_files)
        is_file = is_file_output(output_path, VIDEO_OUTPUT_SUFFIXES if has_video else self._get_output_suffixes())
        self.forced_suffix = output_path.suffix.lower() if is_file else None
        if output_format:
            check_choice("format", output_format, [suffix[1:] for suffix in self.handler.output_suffixes])
            if self.forced_suffix not in (None, f".{output_format}"):
                raise UsageError(f"{output_path}: its suffix conflicts with `format` {output_format}.")
            self.forced_suffix = f".{output_format}"
        self.guide_readers = predictor.create_guide_readers(self.input_files)
        if is_file:
            self._check_single_file_output(output_path, has_video)
        self.allocator = OutputPathAllocator(
            output_path=output_path,
            is_file=is_file,
            target=predictor.target,
            result_count=len(predictor.labels),
            sidecar_suffixes=predictor.sidecar_suffixes,
            avoid_existing=not skip_existing,
        )

    def __len__(self) -> int:
        return len(self.listing_failures) + len(self.input_files)

    def __iter__(self) -> Iterator[FileResult]:
        yield from self.listing_failures
        unfinished_items, pending_writes = deque[_WorkItem](), deque[Future[Any]]()
        with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(WRITER_THREAD_COUNT) as writers:
            reads = (reader.submit(self._read, file) for file in self.input_files)
            pending_reads = deque(islice(reads, 1))
            while pending_reads:
                pending_reads.extend(islice(reads, 1))
                item = pending_reads.popleft().result()
                try:
                    for output, write in self._translate(item):
                        if not self._can_skip(output.path):
                            item.writes.append(writers.submit(write, output))
                            pending_writes.append(item.writes[-1])
                        if len(pending_writes) > MAX_PENDING_WRITES:
                            pending_writes.popleft().exception()
                except GuideganError as error:
                    item.error = str(error)
                item.source, item.guides = None, []  # Frees the pixels while the writes finish.
                unfinished_items.append(item)
                if len(unfinished_items) > MAX_PENDING_WRITES:
                    yield unfinished_items.popleft().wait_for_result()
            yield from (item.wait_for_result() for item in unfinished_items)

    def _find_inputs(self, path: Path, output_path: Path) -> list[InputFile]:
        def add_failure(directory: Path, message: str) -> None:
            self.listing_failures.append(FileResult(input=directory, error=message))

        video_suffixes = VIDEO_SUFFIXES if isinstance(self.predictor, VideoPredictor) else ()
        failure_count = len(self.listing_failures)
        files = find_input_files(path, {*self.handler.input_suffixes, *video_suffixes}, output_path, add_failure)
        if not files and len(self.listing_failures) == failure_count:
            add_failure(path, f"{path}: holds no images.")
        return self.predictor.select_inputs(files)

    def _get_output_suffixes(self) -> Collection[str]:
        animation_suffixes = ANIMATION_SUFFIXES if isinstance(self.predictor, AnimationPredictor) else ()
        return [*self.handler.output_suffixes, *animation_suffixes]

    def _check_single_file_output(self, output_path: Path, has_video: bool) -> None:
        if (input_count := len(self.input_files)) > 1:
            raise UsageError(f"{output_path}: is one file, but there are {input_count} inputs. Name a directory.")
        if has_video and (style_count := len(self.predictor.labels)) > 1:
            raise UsageError(f"{output_path}: is one file, but there are {style_count} styles. Name a directory.")
        guides = [source for reader in self.guide_readers for source in reader.sources]
        inputs = [file.path for file in self.input_files]
        check_not_input(output_path, [*inputs, *guides, *self.predictor.options.get_sources()])

    def _can_skip(self, path: Path) -> bool:
        return self.skip_existing and path.exists()

    def _read(self, input_file: InputFile) -> _WorkItem:
        """Name the outputs and, unless they can all be skipped, read the input. A video is read as it is translated."""
        item, path, predictor = _WorkItem(input_file), input_file.path, self.predictor
        suffix = self.forced_suffix or self.handler.get_output_suffix(path)
        try:
            if is_video(path):
                suffix = get_video_output_suffix(path)
            elif isinstance(predictor, AnimationPredictor):
                item.guides = [reader.read(input_file) for reader in self.guide_readers]
                with prefix_errors(path):
                    item.is_animation = predictor.count_frames(item.guides) > 1 or suffix in ANIMATION_SUFFIXES
                suffix = ".gif" if item.is_animation and not self.forced_suffix else suffix
            item.destination = self.allocator.allocate(input_file.relative_path, suffix, has_grid=not is_video(path))
            item.is_skipped = all(map(self._can_skip, item.destination.paths))
            if item.is_skipped:
                return item
            record_outputs(input_file, item.destination.paths)
            if not is_video(path):
                item.source = self.handler.read(path)
                item.guides = item.guides or [reader.read(input_file) for reader in self.guide_readers]
        except GuideganError as error:
            item.error = str(error)
        return item

    def _translate(self, item: _WorkItem) -> Iterator[Write]:
        """Run the network, yielding each output file with the function that writes it."""
        if item.error or item.is_skipped:
            return
        if is_video(item.input_file.path):
            self._translate_video(item)
            return
        with prefix_errors(item.input_file.path):
            yield from self._translate_animation(item) if item.is_animation else self._translate_still(item)

    def _translate_still(self, item: _WorkItem) -> Iterator[Write]:
        handler, destination, source, guides = self.handler, item.destination, item.source, item.guides
        cells = [GridCell(make_thumbnail(handler.render_preview(source)), "input")] if destination.grid else []
        results = self.predictor.predict_with_sidecars(source, *guides)
        for (result, sidecar_writers), output, label in zip(
            results, destination.results, self.predictor.labels, strict=True
        ):
            if destination.grid:
                cells.append(GridCell(make_thumbnail(handler.render_preview(result)), label))
            yield output, partial(handler.write, result)
            yield from ((destination.sidecars[key], write) for key, write in sidecar_writers.items())
        if destination.grid:
            yield destination.grid, lambda output: write_image(make_square_grid(cells), output)

    def _translate_animation(self, item: _WorkItem) -> Iterator[Write]:
        frames = self.predictor.predict(item.source, *item.guides)
        thumbnails = [make_thumbnail(frame, MAX_ANIMATION_SIZE) for frame in frames]
        yield item.destination.results[0], partial(write_animation, thumbnails)

    def _translate_video(self, item: _WorkItem) -> None:
        from guidegan_cli.media.video.transform import transform_video  # Deferred: still images do not need PyAV.

        path = item.input_file.path
        if not isinstance(self.predictor, VideoPredictor):
            raise GuideganError(f"{path}: is a video, which this model cannot translate. Give a directory of frames.")
        for index, output in enumerate(item.destination.results):
            if self._can_skip(output.path):
                continue
            logger.info("Writing %s.", output.path)
            if error_count := transform_video(path, output, partial(self.predictor.calibrate_shot, index)):
                item.damage = f"{path}: is damaged or truncated, so {error_count} of its packets were skipped."

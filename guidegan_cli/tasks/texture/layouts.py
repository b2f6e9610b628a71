"""Finding photos with their sketches: side by side, in TextureGAN's directories, or extracted from the photos."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PIL import Image

from guidegan_cli.data.splits import MIN_SIDE_BY_SIDE_ASPECT, Split, find_split_directory, has_splits
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.files.matching import FileMatcher
from guidegan_cli.files.paths import list_files, list_subdirectories
from guidegan_cli.media.images import IMAGE_SUFFIXES, Half, composite_on_white, crop_half, read_image
from guidegan_cli.media.sketch import extract_sketch, is_sketch_of

INSPECTED_FILE_COUNT = 9
HALVES: tuple[Half, Half] = "left", "right"
MAX_DECODED_SIZE = 1024

type SketchPair = tuple[Image.Image, Image.Image]  # the sketch and the photo


@dataclass(frozen=True)
class SketchRecord:
    name: str
    path: Path
    read: Callable[[], SketchPair] = field(compare=False)


def find_sketch_records(root: Path, split: Split) -> tuple[list[SketchRecord], str]:
    """Return a split's records, without reading them, and their kind. A directory that has no splits is used whole."""
    if not root.is_dir():
        raise MissingDataError(f"{root}: no such directory.")
    subdirectories = list_subdirectories(root)
    has_domain_splits = has_splits(subdirectories, "a") and has_splits(subdirectories, "b")
    if has_domain_splits or any(has_splits(list_subdirectories(path)) for path in subdirectories.values()):
        raise GuideganError(f"{root}: holds two unpaired domains or datasets. Name the directory of photos itself.")
    directory: Path | None = root
    if has_splits(subdirectories) or has_splits(subdirectories, "_img"):
        directory = find_split_directory(subdirectories, split, "_img") or find_split_directory(subdirectories, split)
    paths = list_files(directory, IMAGE_SUFFIXES) if directory else []
    if not directory or not paths:
        raise MissingDataError(f"{root}: holds no {split} images.")
    read_pair: Callable[[Path], SketchPair] = _read_with_extracted_sketch
    kind = "photos, whose sketches are drawn from their edges"
    if sketch_directory := find_split_directory(subdirectories, split, "_skg"):
        read_pair = partial(_read_with_matching_sketch, directory, FileMatcher(sketch_directory, IMAGE_SUFFIXES))
        kind = "photos with sketches"
    elif half := _detect_sketch_half(paths):
        read_pair, kind = partial(_read_side_by_side, half), f"pairs with the sketch on the {half}"
    names = (path.relative_to(directory).with_suffix("").as_posix() for path in paths)
    return [SketchRecord(name, path, partial(read_pair, path)) for name, path in zip(names, paths, strict=True)], kind


def _read_opaque(path: Path) -> Image.Image:
    return composite_on_white(read_image(path, MAX_DECODED_SIZE))


def _read_with_matching_sketch(directory: Path, sketches: FileMatcher, path: Path) -> SketchPair:
    return _read_opaque(sketches.find_match(path, path.relative_to(directory))), _read_opaque(path)


def _read_with_extracted_sketch(path: Path) -> SketchPair:
    photo = _read_opaque(path)
    return extract_sketch(photo), photo


def _read_side_by_side(sketch_half: Half, path: Path) -> SketchPair:
    return _split_halves(_read_opaque(path), sketch_half)


def _split_halves(image: Image.Image, sketch_half: Half) -> SketchPair:
    return crop_half(image, sketch_half), crop_half(image, "right" if sketch_half == "left" else "left")


def _detect_sketch_half(paths: list[Path]) -> Half | None:
    """Return the half that is a sketch of the other in most of a sample of the files."""
    detections: list[Half | None] = []
    for path in paths[:: 1 + len(paths) // INSPECTED_FILE_COUNT]:
        with suppress(GuideganError):  # Training reports it.
            image = _read_opaque(path)
            halves = HALVES if image.width >= MIN_SIDE_BY_SIDE_ASPECT * image.height else ()
            detections.append(next((half for half in halves if is_sketch_of(*_split_halves(image, half))), None))
    return next((half for half in HALVES if detections.count(half) > len(detections) / 2), None)

"""Finding each depth map's photo and confidence map in a capture."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from guidegan_cli.files.paths import get_natural_sort_key
from guidegan_cli.inference.guides import GuideReader
from guidegan_cli.inference.input_files import InputFile
from guidegan_cli.media.depth.captures import CaptureMatcher, Role, get_frame_index, get_role
from guidegan_cli.media.handlers import GuideHandler
from guidegan_cli.media.video import VIDEO_SUFFIXES, is_video


def select_depth_files(files: Sequence[InputFile]) -> list[InputFile]:
    """Return a directory's files in frame order, without the photos and confidence maps that lie among its depth."""
    roles = [get_role(file.relative_path) for file in files]
    has_depth_role = "depth" in roles
    selected = [file for file, role in zip(files, roles, strict=True) if role in ("depth", None) or not has_depth_role]
    return sorted(selected, key=lambda file: get_natural_sort_key(file.path))


def create_capture_reader(source: Any, handler: GuideHandler, role: Role) -> GuideReader:
    """Return the reader of a directory of matching files, of a video of the photos, or of a source that all share."""
    if not isinstance(source, str | PathLike):
        return GuideReader.from_shared(source, handler)
    path = Path(source)
    if path.is_dir():
        matcher = CaptureMatcher(path, handler.input_suffixes, role)
        videos = [path / f"rgb{suffix}" for suffix in VIDEO_SUFFIXES if (path / f"rgb{suffix}").is_file()]
        if role != "photo" or matcher.has_role or len(videos) != 1:
            return GuideReader.from_matcher(matcher, handler)
        (path,) = videos  # Stray Scanner's layout
    if role != "photo" or not is_video(path):
        return GuideReader.from_shared(source, handler)

    from guidegan_cli.media.video.random_access import IndexedVideo  # Deferred: still images do not need PyAV.

    video = IndexedVideo(path)
    return GuideReader([path], lambda file: video.read_frame(get_frame_index(file.path)))

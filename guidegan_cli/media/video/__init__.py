"""Video through PyAV, one frame at a time. This module names the file types without importing PyAV."""

from pathlib import Path

VIDEO_OUTPUT_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm")
VIDEO_SUFFIXES = frozenset({*VIDEO_OUTPUT_SUFFIXES, ".m4v", ".avi"})


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def get_video_output_suffix(input_path: Path) -> str:
    suffix = input_path.suffix.lower()
    return suffix if suffix in VIDEO_OUTPUT_SUFFIXES else ".mp4"

"""Reading a video's frames by index."""

from collections.abc import Generator
from itertools import islice
from pathlib import Path

from av import VideoFrame
from PIL import Image

from guidegan_cli.errors import GuideganError
from guidegan_cli.media.video.decoding import frame_to_image, get_orientation, open_video


class IndexedVideo:
    """Increasing indices take one pass. A seek would be faster for others, but it finds times and not indices."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._frames, self._next_index = _iter_intact_frames(path), 0

    def read_frame(self, index: int) -> Image.Image:
        if index < self._next_index:
            self._frames, self._next_index = _iter_intact_frames(self.path), 0
        skipped_count, self._next_index = index - self._next_index, index + 1
        if (frame := next(islice(self._frames, skipped_count, None), None)) is None:
            raise GuideganError(f"{self.path}: ends, or is damaged, before frame {index}.")
        return frame_to_image(frame, get_orientation(frame))


def _iter_intact_frames(path: Path) -> Generator[VideoFrame]:
    with open_video(path) as reader:
        for frame in reader.iter_frames():
            if reader.error_count:  # After a lost frame, every index would be off by one.
                return
            yield frame

"""Decoding a video into sRGB frames, as a player displays them."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av import VideoFrame
from av.container import InputContainer
from PIL import Image

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.media.cicp import ColorEncoding
from guidegan_cli.media.orientation import Orientation

# An explicit list, because FFmpeg would otherwise follow a playlist to other files, whatever this one's name.
CONTAINER_OPTIONS = {"format_whitelist": "mov,matroska,avi"}
UNSPECIFIED_MATRIX = 2  # in ITU-T H.273
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders ignore WebM's alpha plane.


class VideoReader:
    """Iterates once over a container's best video stream, skipping damaged packets.

    Attributes:
        error_count: The number of packets skipped so far.
    """

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.container, self.stream = container, stream
        self.error_count = 0
        self._decoder: Any = stream.codec_context
        has_alpha_plane = any(key.lower() == "alpha_mode" and value == "1" for key, value in stream.metadata.items())
        if has_alpha_plane and self._decoder.name in ALPHA_DECODERS:
            self._decoder = av.CodecContext.create(ALPHA_DECODERS[self._decoder.name], "r")

    def iter_items(self, audio_streams: Sequence[av.AudioStream] = ()) -> Iterator[VideoFrame | av.Packet[Any]]:
        """Yield the frames, with increasing `pts`, interleaved with the packets of `audio_streams`."""
        # AVI stores no presentation times, and FFmpeg's guesses are out of order when there are B-frames.
        is_avi, packet_times = self.container.format.name == "avi", deque[int]()
        previous_pts: int | None = None
        for packet in self._iter_packets(audio_streams):
            if packet is not None and packet.stream_index != self.stream.index:
                yield packet
                continue
            if is_avi and packet is not None:
                packet_times.append(packet.dts or 0)
            for frame in self._decode(packet):
                pts = packet_times.popleft() if packet_times else frame.pts or 0
                frame.pts = previous_pts = pts if previous_pts is None else max(pts, previous_pts + 1)
                yield frame

    def iter_frames(self) -> Iterator[VideoFrame]:
        return (item for item in self.iter_items() if isinstance(item, VideoFrame))

    def _iter_packets(self, audio_streams: Sequence[av.AudioStream]) -> Iterator[av.Packet[Any] | None]:
        """Yield each non-empty packet, and then None, which flushes the decoder."""
        try:
            yield from (packet for packet in self.container.demux(self.stream, *audio_streams) if packet.size)
        except (av.InvalidDataError, av.EOFError):
            self.error_count += 1
        yield None

    def _decode(self, packet: av.Packet[Any] | None) -> list[VideoFrame]:
        try:
            return self._decoder.decode(packet)
        except av.InvalidDataError:
            self.error_count += 1
            return []


@contextmanager
def open_video(path: Path) -> Iterator[VideoReader]:
    try:
        # Given a name, FFmpeg would read the text before a colon as a protocol.
        with path.open("rb") as file, av.open(file, "r", None, CONTAINER_OPTIONS) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise GuideganError(f"{path}: has no video stream.")
            yield VideoReader(container, stream)
    except (av.FFmpegError, OSError) as error:
        raise GuideganError(f"{path}: cannot be read as a video: {summarize_error(error)}") from error


def get_display_matrix(frame: VideoFrame) -> list[int] | None:
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(side_data), np.int32).tolist() if side_data else None


def get_orientation(frame: VideoFrame) -> Orientation:
    matrix = get_display_matrix(frame)
    return Orientation.from_display_matrix(matrix) if matrix else Orientation()


def has_alpha(frame: VideoFrame) -> bool:
    return any(component.is_alpha for component in frame.format.components) and not frame.format.has_palette


def frame_to_image(frame: VideoFrame, orientation: Orientation) -> Image.Image:
    """Return the frame in sRGB, in mode RGB or RGBA."""
    # Players read untagged HD as BT.709, where FFmpeg assumes BT.601.
    is_untagged_hd = frame.colorspace == UNSPECIFIED_MATRIX and (frame.width >= 1280 or frame.height > 576)
    matrix = "ITU709" if is_untagged_hd else None
    encoding = ColorEncoding(frame.color_primaries, frame.color_trc)
    pixel_format = "rgb48le" if encoding.is_hdr else "rgb24"
    pixels = frame.to_ndarray(format=pixel_format, src_colorspace=matrix)
    if not encoding.is_srgb:
        pixels = encoding.convert_to_srgb(pixels)
    if has_alpha(frame):
        pixels = np.dstack([pixels, frame.to_ndarray(format="rgba")[..., 3]])
    return Image.fromarray(orientation.apply(pixels))

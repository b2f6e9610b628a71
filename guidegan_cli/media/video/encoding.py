"""Encoding sRGB frames and audio into a video file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile

BT709, LIMITED_RANGE = 1, 1  # in FFmpeg's numbering
TRANSCODED_SAMPLE_RATE = 48_000
# The output key for each input key. FFmpeg writes an MP4 or MOV track's `title`, but reads it back as `name`.
AUDIO_METADATA_KEYS = {"language": "language", "title": "title", "name": "title"}
# FFmpeg's MOV muxer accepts one ISO 639-2 spelling of each language, and drops the other.
MOV_LANGUAGES = {"deu": "ger", "ell": "gre", "fre": "fra", "isl": "ice", "nld": "dut", "zho": "chi"}


class VideoCodec(NamedTuple):
    name: str
    options: dict[str, str]
    alpha_pixel_format: str | None = None


class ContainerCodecs(NamedTuple):
    video: VideoCodec
    alpha_video: VideoCodec | None
    audio: str
    copied_audio: tuple[str, ...]  # the codecs that players accept in this container


# No B-frames: with them, MP4 computes the duration from decoding times, which lose a pause near the end.
H264 = VideoCodec("libx264", {"crf": "18", "preset": "veryfast", "bf": "0"})
VP9 = VideoCodec("libvpx-vp9", {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6"})
VP9_ALPHA = VP9._replace(alpha_pixel_format="yuva420p")
PRORES_ALPHA = VideoCodec("prores_ks", {"profile": "4444"}, "yuva444p10le")
COMMON_AUDIO = ("aac", "mp3", "ac3", "eac3", "alac")
MATROSKA_AUDIO = ("opus", "vorbis", "flac", "mp2", "dts", "truehd", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le")
CODECS_BY_SUFFIX = {
    ".mp4": ContainerCodecs(H264, None, "aac", (*COMMON_AUDIO, "opus", "flac")),
    ".mov": ContainerCodecs(H264, PRORES_ALPHA, "aac", (*COMMON_AUDIO, "pcm_s16le", "pcm_s16be", "pcm_s24le")),
    ".mkv": ContainerCodecs(H264, VP9_ALPHA, "aac", (*COMMON_AUDIO, *MATROSKA_AUDIO)),
    ".webm": ContainerCodecs(VP9, VP9_ALPHA, "libopus", ("opus", "vorbis")),
}


@contextmanager
def create_container(output: OutputFile) -> Iterator[OutputContainer]:
    options = {"movflags": "faststart"} if output.suffix in (".mp4", ".mov") else {}
    with output.stage() as path, av.open(f"file:{path}", "w", container_options=options) as container:
        yield container


class VideoEncoder:
    """Adds a BT.709 video stream of `size`, which is (width, height). Timestamps are in units of `time_base`."""

    def __init__(
        self, container: OutputContainer, codec: VideoCodec, size: tuple[int, int], frame_rate: Any, time_base: Any
    ) -> None:
        self.container, self.time_base = container, time_base
        self.stream: Any = container.add_stream(codec.name, frame_rate, codec.options)
        self._duration_by_pts: dict[int, int] = {}
        context: Any = self.stream.codec_context
        context.width, context.height = size
        context.time_base = self.stream.time_base = time_base
        has_odd_side = any(side % 2 for side in size)  # which chroma subsampling cannot represent
        context.pix_fmt = codec.alpha_pixel_format or ("yuv444p" if has_odd_side else "yuv420p")
        context.colorspace = context.color_primaries = context.color_trc = BT709
        context.color_range = LIMITED_RANGE

    def add_frame(self, pixels: np.ndarray, pts: int, duration: int) -> None:
        """Encode (H, W, 3) or (H, W, 4) uint8 pixels."""
        context = self.stream.codec_context
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgba" if pixels.shape[2] == 4 else "rgb24")
        frame = frame.reformat(
            context.width, context.height, context.pix_fmt, dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        frame.pts, frame.duration, frame.time_base = pts, duration, self.time_base
        self._duration_by_pts[pts] = duration
        self._encode(frame)

    def flush(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            # libx264 drops the duration, and the muxer would give the last frame the stream's average one.
            packet.duration = self._duration_by_pts.pop(packet.pts, 0)
            self.container.mux(packet)


class AudioCopier:
    """Copies an audio stream with its language, title and disposition, transcoding it only if it must."""

    def __init__(self, container: OutputContainer, codecs: ContainerCodecs, source: Any) -> None:
        self.container, self.source = container, source
        self.is_transcoded = source.codec_context.codec.canonical_name not in codecs.copied_audio
        self.stream: Any
        if self.is_transcoded:
            layout = "mono" if source.codec_context.channels == 1 else "stereo"
            self.stream = container.add_stream(codecs.audio, TRANSCODED_SAMPLE_RATE, layout=layout)
        else:
            self.stream = container.add_stream_from_template(source)
        self.stream.metadata.update(
            {AUDIO_METADATA_KEYS[key]: value for key, value in source.metadata.items() if key in AUDIO_METADATA_KEYS}
        )
        if container.format.name == "mov" and (language := MOV_LANGUAGES.get(source.metadata.get("language"))):
            self.stream.metadata["language"] = language
        self.stream.disposition = source.disposition

    def add_packet(self, packet: Any) -> None:
        if self.is_transcoded:
            self._transcode(packet)
        else:
            packet.stream = self.stream
            self.container.mux(packet)

    def flush(self) -> None:
        if self.is_transcoded:
            self._transcode(None)
            self.container.mux(self.stream.encode())

    def _transcode(self, packet: Any) -> None:
        for frame in self.source.decode(packet):
            self.container.mux(self.stream.encode(frame))


def write_video(frames: Sequence[Image.Image], output: OutputFile, frame_seconds: Fraction) -> None:
    """Write RGB frames of one size at a constant rate. Odd sides are rounded up, so that every player accepts it."""
    width, height = (side + side % 2 for side in frames[0].size)
    codec = CODECS_BY_SUFFIX[output.suffix].video
    with create_container(output) as container:
        encoder = VideoEncoder(container, codec, (width, height), 1 / frame_seconds, frame_seconds)
        for index, frame in enumerate(frames):
            encoder.add_frame(np.asarray(frame), index, 1)
        encoder.flush()

"""Writes small videos."""

from fractions import Fraction

import av
import numpy as np

TIME_BASE = Fraction(1, 25)


def add_video_stream(container, codec="libx264", size=(48, 32), pixel_format="yuv420p", options=None, **attributes):
    stream = container.add_stream(codec, 25, options or {})
    attributes |= {"width": size[0], "height": size[1], "pix_fmt": pixel_format, "time_base": TIME_BASE}
    for name, value in attributes.items():
        setattr(stream.codec_context, name, value)
    return stream


def encode_frames(stream, frames, timestamps=None, pixel_format="rgb24"):
    for pixels, pts in zip(frames, timestamps or range(len(frames)), strict=True):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), pixel_format)
        frame.pts, frame.time_base = pts, TIME_BASE
        yield from stream.encode(frame)
    yield from stream.encode()


def write_test_video(path, frames, pixel_format="rgb24", stream_format="yuv420p", **stream_options):
    with av.open(path, "w") as container:
        stream = add_video_stream(container, pixel_format=stream_format, **stream_options)
        container.mux(list(encode_frames(stream, frames, pixel_format=pixel_format)))
    return path

"""Rewriting a video with each frame transformed, keeping its timing, orientation and audio."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import count, repeat
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.images import composite_on_white
from guidegan_cli.media.orientation import Orientation
from guidegan_cli.media.video.decoding import frame_to_image, get_display_matrix, get_orientation, has_alpha, open_video
from guidegan_cli.media.video.encoding import CODECS_BY_SUFFIX, AudioCopier, VideoEncoder, create_container
from guidegan_cli.media.video.shots import iter_shots

logger = logging.getLogger(__name__)
SAMPLE_INTERVAL = 6  # frames

type FrameTransform = Callable[[Image.Image], Image.Image]
type ShotCalibrator = Callable[[Iterable[Image.Image]], FrameTransform]


def transform_video(input_path: Path, output: OutputFile, calibrate: ShotCalibrator) -> int:
    """Write a transformed copy of a video, and return the number of damaged packets that were skipped.

    Args:
        input_path: The video to read.
        output: The video to write.
        calibrate: Takes sample frames of one shot, and returns the function to apply to each frame of that shot.
    """
    with open_video(input_path) as probe:
        first_frame = next(probe.iter_frames(), None)  # Only frames carry the orientation.
    if first_frame is None:
        raise GuideganError(f"{input_path}: has no frames that can be decoded.")
    size, orientation = (first_frame.width, first_frame.height), get_orientation(first_frame)
    codecs = CODECS_BY_SUFFIX[output.suffix]
    alpha_codec = codecs.alpha_video if has_alpha(first_frame) else None
    if has_alpha(first_frame) and not alpha_codec:
        logger.warning("%s: cannot hold transparency, which becomes white. Use .mov, .mkv or .webm.", output.path)

    with open_video(input_path) as reader, open_video(input_path) as lookahead, create_container(output) as container:
        stream = reader.stream
        encoder = VideoEncoder(container, alpha_codec or codecs.video, size, stream.guessed_rate, stream.time_base)
        encoder.stream.set_display_matrix(get_display_matrix(first_frame))
        if stream.sample_aspect_ratio:
            encoder.stream.codec_context.sample_aspect_ratio = stream.sample_aspect_ratio
        # An iPhone's spatial audio has no decoder, and accompanies an ordinary stream.
        audio_streams = [audio for audio in reader.container.streams.audio if audio.codec_context]
        copiers = {audio.index: AudioCopier(container, codecs, audio) for audio in audio_streams}
        transforms = _iter_frame_transforms(lookahead.iter_frames(), orientation, calibrate)
        for item in reader.iter_items(audio_streams):
            if isinstance(item, av.VideoFrame):
                image = next(transforms)(frame_to_image(item, orientation))
                pixels = orientation.invert().apply(np.asarray(image if alpha_codec else composite_on_white(image)))
                encoder.add_frame(_letterbox(pixels, size), item.pts or 0, item.duration)
                continue
            try:
                copiers[item.stream_index].add_packet(item)
            except av.InvalidDataError:
                reader.error_count += 1
        encoder.flush()
        for copier in copiers.values():
            copier.flush()
    return reader.error_count


def _iter_frame_transforms(
    frames: Iterable[av.VideoFrame], orientation: Orientation, calibrate: ShotCalibrator
) -> Iterator[FrameTransform]:
    """Yield the transform for each frame in turn, reading one shot ahead."""
    for shot in iter_shots(frames):
        counter = count()
        indexed_frames = zip(shot, counter, strict=False)
        transform = calibrate(
            frame_to_image(frame, orientation) for frame, index in indexed_frames if index % SAMPLE_INTERVAL == 0
        )
        yield from repeat(transform, next(counter) + sum(1 for _ in shot))


def _letterbox(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Fit a frame into the stream's size, which a screen recording or a call can change midway."""
    return pixels if pixels.shape[1::-1] == size else np.asarray(ImageOps.pad(Image.fromarray(pixels), size))

"""Video keeps its color, timing, orientation, transparency and audio.

The color tests replace the network with the identity, so that the expected pixels follow from the standards alone.
"""

import av
import numpy as np
import pytest
from skimage import data

import guidegan_cli
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.video.transform import transform_video
from tests.helpers.video import TIME_BASE, add_video_stream, encode_frames, write_test_video

PHOTO = np.ascontiguousarray(data.coffee()[8:392:12, 12:588:12])  # 48×32
BT709, BT2020, PQ, HLG = 1, 9, 16, 18  # ITU-T H.273 code points


@pytest.fixture(scope="module")
def translator():
    return guidegan_cli.load("monet", "cpu")


def make_yuv_frame(yuv, size=(48, 32)):
    return np.broadcast_to(np.array(yuv, np.uint8)[:, None, None], (3, size[1], size[0]))


def read_frames(path, pixel_format="rgb24"):
    with av.open(path) as container:
        return np.array([frame.to_ndarray(format=pixel_format) for frame in container.decode(video=0)], int)


def read_timestamps(path):
    with av.open(path) as container:
        return [frame.time for frame in container.decode(video=0)]


def translate_video(translator, path, suffix=".mp4"):
    (result,) = translator.translate_files(path, path.with_name(f"{path.stem}_output{suffix}"))
    assert result.error is None
    return result.outputs[0]


def transform_with_identity(path, suffix=".mp4"):
    """Return the output's path and the frames that the network would receive."""
    output, inputs = OutputFile(path.with_name(f"output{suffix}")), []

    def record_frame(image):
        inputs.append(np.asarray(image, int))
        return image

    assert transform_video(path, output, lambda _: record_frame) == 0
    return output.path, inputs


@pytest.mark.parametrize(
    ("size", "yuv"),
    [pytest.param((1280, 32), (73, 111, 203), id="BT.709 HD"), pytest.param((48, 32), (85, 103, 203), id="BT.601 SD")],
)
def test_untagged_matrix_follows_the_frame_size(tmp_path, size, yuv):
    path = write_test_video(tmp_path / "input.mp4", [make_yuv_frame(yuv, size)], "yuv444p", size=size)
    output_path, inputs = transform_with_identity(path)
    np.testing.assert_allclose(inputs[0][16, 24], (200, 30, 30), atol=3)
    np.testing.assert_allclose(read_frames(output_path)[0, 16, 24], (200, 30, 30), atol=4)


@pytest.mark.parametrize(("transfer", "signals"), [(HLG, (0.38, 0.75, 1)), (PQ, (0.38, 0.58, 0.75))])
def test_hdr_is_tone_mapped(tmp_path, transfer, signals):
    """The signals are ITU-R BT.2408's 26-nit gray card and 203-nit reference white, and a 1000-nit highlight."""
    frames = [make_yuv_frame((round(16 + 219 * signal), 128, 128)) for signal in signals]
    tags = {"colorspace": BT2020, "color_primaries": BT2020, "color_trc": transfer}
    path = write_test_video(tmp_path / "input.mp4", frames, "yuv444p", "yuv420p10le", options={"qp": "0"}, **tags)
    output_path, _ = transform_with_identity(path)
    gray, white, highlight = read_frames(output_path).mean((1, 2, 3))
    assert gray == pytest.approx(255 * (1.055 * (26 / 203) ** (1 / 2.4) - 0.055), abs=4)
    assert 215 < white < highlight - 10
    with av.open(output_path) as container:
        assert container.streams.video[0].codec_context.color_trc == BT709


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_network_receives_the_displayed_orientation(tmp_path, degrees, is_mirrored):
    with av.open(tmp_path / "input.mp4", "w") as container:
        stream = add_video_stream(container, options={"qp": "0"})
        stream.set_display_rotation(degrees, hflip=is_mirrored)
        container.mux(list(encode_frames(stream, [PHOTO])))
    output_path, inputs = transform_with_identity(tmp_path / "input.mp4")
    stored = read_frames(tmp_path / "input.mp4")[0]
    np.testing.assert_array_equal(inputs[0], np.rot90(stored, degrees // 90)[:, :: -1 if is_mirrored else 1])
    assert np.abs(read_frames(output_path)[0] - stored).mean() < 8
    matrices = []
    for path in (tmp_path / "input.mp4", output_path):
        with av.open(path) as container:
            matrices.append(bytes(next(container.decode(video=0)).side_data.get("DISPLAYMATRIX") or b""))
    assert matrices[0] == matrices[1]


@pytest.mark.parametrize("suffix", [".mov", ".mkv", ".webm", ".mp4"])
def test_alpha_is_kept_or_reported(translator, tmp_path, caplog, suffix):
    pixels = np.dstack([PHOTO, np.full((32, 48), 255, np.uint8)])
    pixels[:, 24:, 3] = 0
    path = write_test_video(tmp_path / "input.mov", [pixels] * 2, "rgba", "rgba", codec="png")
    output_path = translate_video(translator, path, suffix)
    assert ("cannot hold transparency" in caplog.text) == (suffix == ".mp4")
    if suffix == ".mp4":
        assert read_frames(output_path)[:, :, 32:].min() > 245
    else:  # FFmpeg's default VP9 decoder ignores alpha, so the output is first rewritten as ProRes.
        alpha = read_frames(transform_with_identity(output_path, ".mov")[0], "rgba")[..., 3]
        assert np.abs(alpha - pixels[..., 3]).mean() < 2


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_avi_with_b_frames_has_even_timestamps(tmp_path, codec):
    frames = [np.roll(PHOTO, index, 1) for index in range(10)]
    output_path, _ = transform_with_identity(
        write_test_video(tmp_path / "input.avi", frames, codec=codec, options={"bf": "2"})
    )
    assert read_timestamps(output_path) == pytest.approx(np.arange(10) / 25)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_pause_keeps_timestamps_and_duration(tmp_path, suffix):
    timestamps = [0, 1, 2, 150, 151]
    with av.open(tmp_path / "input.mp4", "w") as container:
        stream = add_video_stream(container, options={"bf": "0"})
        container.mux(list(encode_frames(stream, [PHOTO] * 5, timestamps)))
    output_path, _ = transform_with_identity(tmp_path / "input.mp4", suffix)
    assert read_timestamps(output_path) == pytest.approx(np.array(timestamps) / 25)
    with av.open(output_path) as container:
        assert container.duration / av.time_base == pytest.approx(152 / 25, abs=0.002)


def test_shot_after_a_cut_translates_as_it_does_alone(translator, tmp_path):
    videos = {"cut": [PHOTO[::-1] // 6] * 13 + [PHOTO] * 2, "alone": [PHOTO] * 2}
    after_cut, alone = (
        read_frames(
            translate_video(translator, write_test_video(tmp_path / f"{name}.mp4", frames, options={"qp": "0"}))
        )
        for name, frames in videos.items()
    )
    assert np.abs(after_cut[-1] - alone[-1]).mean() < 6


def test_fade_ends_in_black(translator, tmp_path):
    frames = [(PHOTO * gain).astype(np.uint8) for gain in np.linspace(1, 0, 8)]
    outputs = read_frames(translate_video(translator, write_test_video(tmp_path / "input.mp4", frames)))
    assert outputs[0].mean() > 80
    assert outputs[-1].mean() < 5


def test_frame_size_change_keeps_the_aspect_ratio(tmp_path):
    with av.open(tmp_path / "input.webm", "w") as container:
        stream = add_video_stream(container, "libvpx-vp9")
        container.mux(list(encode_frames(stream, [PHOTO])))
        encoder = av.CodecContext.create("libvpx-vp9", "w")
        encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 32, 64, "yuv420p", TIME_BASE
        for packet in encode_frames(encoder, [np.full((64, 32, 3), 255, np.uint8)], [1]):
            packet.stream = stream
            container.mux(packet)
    is_white = read_frames(transform_with_identity(tmp_path / "input.webm")[0])[1].mean(2) > 127
    np.testing.assert_array_equal(is_white, np.tile(np.arange(48) // 16 == 1, (32, 1)))


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".mov", ".webm"])
@pytest.mark.parametrize("codec", ["aac", "pcm_mulaw"])
def test_audio_tracks_keep_their_tone_and_metadata(tmp_path, codec, suffix):
    # MOV stores German only as "ger", which is the other ISO 639-2 code for it.
    tracks = [("eng", "Commentary", 440), ("deu" if codec == "aac" else "ger", "Main mix", 880)]
    path = tmp_path / ("input.mkv" if codec == "aac" else "input.mov")
    with av.open(path, "w") as container:
        video_stream = add_video_stream(container)
        audio_streams = [container.add_stream(codec, 8000, layout="mono") for _ in tracks]
        for stream, (language, title, _) in zip(audio_streams, tracks, strict=True):
            stream.metadata.update(language=language, title=title)
        container.mux(list(encode_frames(video_stream, [PHOTO] * 10)))
        for stream, (*_, frequency) in zip(audio_streams, tracks, strict=True):
            samples = 0.5 * np.sin(2 * np.pi * frequency * np.arange(3200, dtype=np.float32) / 8000)
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 8000, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    output_path, _ = transform_with_identity(path, suffix)
    for index, (language, title, frequency) in enumerate(tracks):
        with av.open(output_path) as container:
            stream = container.streams.audio[index]
            assert stream.metadata["language"] == (language.replace("deu", "ger") if suffix == ".mov" else language)
            assert title in stream.metadata.values()  # FFmpeg reads an MP4 track's title as `name`.
            samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(stream)])
            peak_frequency = np.abs(np.fft.rfft(samples)).argmax() * stream.codec_context.sample_rate / len(samples)
            assert peak_frequency == pytest.approx(frequency, abs=5)


@pytest.mark.parametrize("damage", ["truncated", "invalid packet"])
def test_damaged_video_keeps_its_valid_frames(translator, tmp_path, damage):
    path = tmp_path / "input.mp4"
    with av.open(path, "w", container_options={"movflags": "frag_keyframe+empty_moov"}) as container:
        container.mux(list(encode_frames(add_video_stream(container, options={"g": "1"}), [PHOTO] * 6)))
    with av.open(path) as container:
        packet = list(container.demux(video=0))[3]
        offset, size = packet.pos, packet.size
    content = bytearray(path.read_bytes())
    if damage == "truncated":
        del content[offset + size // 2 :]
    else:
        content[offset : offset + size] = b"\xff" * size
    path.write_bytes(content)
    (result,) = translator.translate_files(path, tmp_path / "output.mp4")
    assert "damaged or truncated" in result.error
    expected_indices = [0, 1, 2] if damage == "truncated" else [0, 1, 2, 4, 5]
    assert read_timestamps(result.outputs[0]) == pytest.approx(np.array(expected_indices) / 25)

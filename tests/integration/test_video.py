from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import guidegan_cli
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.video.transform import transform_video
from tests.helpers.cli import get_error_line, run_cli, run_cli_json
from tests.helpers.data import STANDING, make_openpose_json, read_pixels

RATE = Fraction(30000, 1001)
TONE = (8000 * np.sin(np.arange(22050) * (2 * np.pi * 440 / 44100))).astype(np.int16)[None]


def write_clip(name, frames, turns=0, sound=None, times=None, codec="libx264"):
    """Write upright frames as a camera that is held sideways does."""
    with av.open(f"file:{name}", "w") as clip:
        stream = clip.add_stream(codec, RATE, {"crf": "0"} if codec == "libx264" else {})
        stream.codec_context.height, stream.codec_context.width = np.rot90(frames[0], turns).shape[:2]
        stream.codec_context.pix_fmt = "yuv444p" if codec == "libx264" else "yuv420p"
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        if turns:
            stream.set_display_rotation(90 * turns)
        track = sound and clip.add_stream(sound, 44100, layout="mono")
        for time, image in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(image, -turns)), "rgb24")
            frame.pts = time
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())
        if track:
            samples = av.AudioFrame.from_ndarray(TONE, "s16", "mono")
            samples.sample_rate, samples.pts = 44100, 0
            clip.mux([*track.encode(samples), *track.encode()])
    return name


def decode_frames(path):
    """Return each frame as a player shows it, and its time."""
    with av.open(f"file:{path}") as clip:
        frames = list(clip.decode(video=0))
        shown = [np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90) for frame in frames]
        return np.stack(shown).astype(int), [frame.time for frame in frames]


def decode_audio(path):
    with av.open(f"file:{path}") as clip:
        frames = list(clip.decode(audio=0))
        return np.hstack([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


@pytest.fixture
def still_frame(photo):
    return np.asarray(Image.open(photo))


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_a_video_keeps_its_timing_rotation_and_audio_and_is_painted_upright(still_frame, turns):
    clip = write_clip("a: b.MP4", [still_frame] * 4, turns, "aac", times=[0, 1, 5, 6])
    (output,) = run_cli_json("translate", clip, "--seed", 3)["results"][0]["outputs"]
    (frames, times), (painting,) = decode_frames(output), guidegan_cli.load().translate(still_frame, seed=3)
    assert output == "translated/a: b_monet.mp4"
    assert times == pytest.approx(decode_frames(clip)[1], abs=1e-6)
    other = guidegan_cli.load().translate(still_frame, seed=5)[0]
    assert (
        3 * np.abs(frames - read_pixels(painting)).mean() < np.abs(frames - read_pixels(other)).mean()
    )  # H.264 loses some
    assert np.array_equal(decode_audio(output)[0], decode_audio(clip)[0])
    with av.open(f"file:{output}") as result:
        assert float(result.streams.video[0].sample_aspect_ratio) == pytest.approx(4 / 3)


@pytest.mark.parametrize("out", ["out.mp4", "out.webm", "out.mkv", "out.mov"])
def test_any_container_takes_the_image_and_the_audio(still_frame, out):
    transform_video(
        Path(write_clip("old.avi", [still_frame] * 3, sound="pcm_s16le", codec="mpeg4")),
        OutputFile(Path(out)),
        lambda _: lambda frame: frame,
    )
    (frames, times), (sound, rate) = decode_frames(out), decode_audio(out)
    assert np.abs(frames - decode_frames("old.avi")[0]).mean() < 4
    assert np.diff(times) == pytest.approx(1 / RATE, abs=1e-3)
    assert np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound) == pytest.approx(440, abs=3)


@pytest.mark.parametrize("arch", ["fast", "paper"])
def test_static_region_does_not_flicker(miso_runs, photo, arch):
    model = guidegan_cli.load("monet" if arch == "fast" else miso_runs[arch])
    calm = np.asarray(Image.open(photo).resize((1025, 129)))
    flash = calm.copy()
    flash[:, 500:] = 255
    apart = [read_pixels(model.translate(frame)[0])[:, :100] for frame in (calm, flash)]
    together = decode_frames(model.translate_video(write_clip("flash.mp4", [calm, flash] * 2), "out.mp4"))[0][
        :, :, :100
    ]
    assert np.abs(np.diff(together, axis=0)).mean() < 0.5 < 2 < np.abs(apart[0] - apart[1]).mean()


def test_a_directory_of_videos_and_photos_survives_a_bad_video(still_frame):
    Path("in").mkdir()
    write_clip("in/good.mkv", [still_frame] * 2)
    Image.fromarray(still_frame).save("in/photo.png")
    Path("in/cut.mp4").write_bytes(Path(write_clip("whole.mp4", [still_frame] * 2)).read_bytes()[:900])
    Path("in/list.mp4").write_text("ffconcat version 1.0\nfile good.mkv\n")
    record = run_cli_json("translate", "in", "--z-samples", 2, status=1)
    assert [Path(path).suffix for result in record["results"] for path in result["outputs"]] == [".mkv"] * 2 + [
        ".png"
    ] * 2
    assert [failure["error"].split(": ")[:2] for failure in record["failed"]] == [
        [f"in/{name}.mp4", "cannot be read as a video"] for name in ("cut", "list")
    ]
    assert len(list(Path("translated").iterdir())) == 5


def test_invalid_use_is_named(still_frame, photo):
    clip = write_clip("clip.mp4", [still_frame])
    assert "is an input" in get_error_line("translate", clip, "--out", clip, status=2)
    assert "cannot write '.png'" in get_error_line("translate", clip, "--out", "x.png", status=2)
    assert "2 styles" in get_error_line("translate", clip, "--out", "x.mp4", "--z-samples", 2, status=2)
    assert "this model cannot translate" in get_error_line("translate", clip, "--guide", photo)


def test_walks_and_poses_can_be_videos(photo, miso_runs, pose_runs):
    model = miso_runs["fast"]  # it paints no grain, which the codec would drop
    run_cli("interpolate", photo, "--frames", 4, "--model", model, "--out", "walk.mp4")
    (frames, times), expected = decode_frames("walk.mp4"), guidegan_cli.load(model).interpolate(photo, frames=4)
    assert times == pytest.approx([0, 0.08, 0.16, 0.24])
    assert np.abs(frames - np.stack(expected)).mean() < 5
    Path("pose.json").write_text(make_openpose_json(STANDING))
    run_cli("translate", photo, *["--guide", "pose.json"] * 3, "--model", pose_runs["fast"], "--out", "poses.mp4")
    assert decode_frames("poses.mp4")[0].shape == (3, 100, 150, 3)

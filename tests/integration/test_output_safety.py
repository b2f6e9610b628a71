"""Translating never overwrites a file unasked, leaves a temporary file, or omits an input silently."""

import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import guidegan_cli
from guidegan_cli import UsageError
from guidegan_cli.tasks.miso.predictor import MisoPredictor

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
# The process signals itself while its temporary file exists, so that the test does not depend on timing.
TERMINATED_CLI_SCRIPT = """
import signal
from pathlib import Path
from guidegan_cli.cli import main
from guidegan_cli.media.video.encoding import VideoEncoder

flush = VideoEncoder.flush

def flush_and_terminate(encoder):
    flush(encoder)
    print(*Path("output").iterdir(), flush=True)
    signal.raise_signal(signal.SIGTERM)

VideoEncoder.flush = flush_and_terminate
main()
"""


@pytest.fixture(scope="module")
def translator():
    return guidegan_cli.load("monet", "cpu")


def write_input(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".mp4":
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", 25, width=48, height=32)
            container.mux([*stream.encode(av.VideoFrame.from_ndarray(PIXELS, "rgb24")), *stream.encode()])
    else:
        Image.fromarray(PIXELS).save(path)
    return path


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_file_created_during_translation_is_not_overwritten(translator, tmp_path, monkeypatch, suffix):
    other_path, render = tmp_path / f"input_monet{suffix}", MisoPredictor.render

    def create_file_and_render(*args):
        other_path.write_bytes(b"another program's file")
        return render(*args)

    monkeypatch.setattr(MisoPredictor, "render", create_file_and_render)
    (result,) = translator.translate_files(write_input(tmp_path / f"input{suffix}"), tmp_path)
    assert other_path.read_bytes() == b"another program's file"
    assert result.outputs == [tmp_path / f"input_monet-2{suffix}"]
    assert result.outputs[0].stat().st_size > 100


def test_inputs_with_one_stem_get_distinct_outputs(translator, tmp_path):
    inputs = [write_input(tmp_path / name) for name in ("a/photo.png", "a/photo.jpg", "b/photo.png")]
    results = translator.translate_files(inputs, tmp_path / "output")
    assert sorted(result.outputs[0] for result in results) == sorted((tmp_path / "output").iterdir())


def test_output_path_that_is_the_input_is_rejected(translator, tmp_path):
    path = write_input(tmp_path / "input.png")
    content = path.read_bytes()
    (tmp_path / "link.png").hardlink_to(path)
    for output_path in (path, tmp_path / "link.png"):
        with pytest.raises(UsageError, match="is an input"):
            translator.translate_files(path, output_path)
    assert path.read_bytes() == content


def test_earlier_outputs_are_not_inputs(translator, tmp_path):
    path = write_input(tmp_path / "photo.png")
    for output_directory in (tmp_path / "seed1", tmp_path / "seed2", tmp_path, tmp_path):
        assert [result.input for result in translator.translate_files(tmp_path, output_directory)] == [path]
    assert len(translator.translate_files(tmp_path / "seed1", tmp_path / "second_pass")) == 1


def test_unreadable_subdirectory_is_a_failure(translator, tmp_path, monkeypatch):
    path = write_input(tmp_path / "input/photo.png")
    unreadable_directory, scandir = write_input(tmp_path / "input/private/photo.png").parent, os.scandir

    def scan_unless_unreadable(directory):  # File permissions do not apply to root.
        if directory == str(unreadable_directory):
            raise PermissionError(errno.EACCES, "Permission denied", directory)
        return scandir(directory)

    monkeypatch.setattr(os, "scandir", scan_unless_unreadable)
    failure, success = translator.translate_files(tmp_path / "input", tmp_path / "output")
    assert failure.input == unreadable_directory
    assert "Permission denied" in failure.error
    assert (success.input, success.error) == (path, None)


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_invalid_input_does_not_stop_the_batch(translator, tmp_path, suffix):
    (tmp_path / f"invalid{suffix}").write_bytes(b"not a media file")
    inputs = [tmp_path / f"invalid{suffix}", write_input(tmp_path / "valid.png")]
    failure, success = translator.translate_files(inputs, tmp_path / "output")
    assert failure.error.startswith(str(inputs[0]))
    assert list((tmp_path / "output").iterdir()) == success.outputs


@pytest.mark.parametrize("suffix", [".png", ".mp4"])
def test_unwritable_output_is_named_in_the_error(translator, tmp_path, suffix):
    (tmp_path / "file").touch()
    output_path = tmp_path / f"file/output{suffix}"
    (result,) = translator.translate_files(write_input(tmp_path / f"input{suffix}"), output_path)
    assert result.error.startswith(f"{output_path}: cannot be written")


def test_sigterm_removes_the_temporary_file(tmp_path):
    write_input(tmp_path / "input.mp4")
    process = subprocess.run(
        [sys.executable, "-c", TERMINATED_CLI_SCRIPT, "translate", "input.mp4", "--out", "output"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(guidegan_cli.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 128 + signal.SIGTERM, process.stderr
    assert ".part.mp4" in process.stdout
    assert list((tmp_path / "output").iterdir()) == []

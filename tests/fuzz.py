"""Fuzz the project's own parsers, outside CI: pip install atheris; python tests/fuzz.py -max_total_time=300"""

import sys
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

from guidegan_cli.inference.options import parse_translate_options
from guidegan_cli.registry import get_task
from guidegan_cli.tasks.miso.interpolation import parse_grid_shape

with atheris.instrument_imports(include=["guidegan_cli"]):
    from guidegan_cli.config.overrides import parse_overrides
    from guidegan_cli.config.resolution import resolve_config
    from guidegan_cli.errors import GuideganError
    from guidegan_cli.media.keypoints import read_keypoints
    from guidegan_cli.tasks.miso import celeba
    from guidegan_cli.tasks.pose import layouts

JOINTS = list(range(1, 52))
# A file's name, what reads it, and a good example for the fuzzer to start from.
FILES = [
    ("a.json", read_keypoints, f'{{"canvas_width":9,"canvas_height":9,"people":[{{"pose_keypoints_2d":{JOINTS}}}]}}'),
    ("b.json", read_keypoints, f'{{"images":[{{"id":1,"width":9}}],"annotations":[{{"keypoints":{JOINTS}}}]}}'),
    ("c.csv", read_keypoints, f"name:keypoints_y:keypoints_x\na.jpg: {JOINTS[:18]}: {JOINTS[:18]}"),
    ("d.csv", layouts.read_name_pairs, "from,to\na.jpg,b.jpg"),
    ("e.txt", lambda path: list(celeba.read_labels(path, "Male")), "1\nBald Male\n0.jpg -1 1"),
    (
        "f.toml",
        lambda path: resolve_config("depth", str(path), {}),
        'steps=1\n[fast]\ndata.crop=[32,32]\n[network]\nlayers="all"',
    ),
]
TEXTS = [
    (lambda text: resolve_config("miso", None, parse_overrides([text])), 'data.domains=["a","b"]'),
    *(
        (lambda text, task=task, key=key: parse_translate_options(get_task(task), {key: text}), example)
        for task, key, example in [("depth", "ply", "1,2,3,4"), ("texture", "at", "1,2,3"), ("pose", "frame", "3x4")]
    ),
    (parse_grid_shape, "3x4"),
]


def parse_input(directory, data):
    """The first byte chooses the parser. Anything but a GuideganError is a fault."""
    choice = data[0] % len(FILES + TEXTS) if data else 0
    with suppress(GuideganError):
        if choice < len(FILES):
            name, read, _ = FILES[choice]
            (directory / name).write_bytes(data[1:])
            read(directory / name)
        else:
            TEXTS[choice - len(FILES)][0](data[1:].decode(errors="surrogateescape"))


if __name__ == "__main__":
    warnings.simplefilter("error")
    with TemporaryDirectory() as temporary_path, TemporaryDirectory() as corpus:
        for number, (*_, example) in enumerate(FILES + TEXTS):
            Path(corpus, str(number)).write_bytes(bytes([number]) + example.encode())
        atheris.Setup([*sys.argv, corpus], lambda data: parse_input(Path(temporary_path), data))
        atheris.Fuzz()

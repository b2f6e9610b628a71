import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import uniform_filter

from guidegan_cli.errors import GuideganError
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.intrinsics import CameraIntrinsics, read_intrinsics
from guidegan_cli.media.depth.point_cloud import write_point_cloud
from guidegan_cli.media.depth.surfaces import find_flying_pixels
from tests.helpers.cli import get_error_line, run_cli_json

PLY_TYPES = {"float": "<f4", "uchar": "u1"}


def read_ply(path):
    header, body = Path(path).read_bytes().split(b"end_header\n")
    fields = [line.split() for line in header.decode().splitlines() if line.startswith("property")]
    vertices = np.frombuffer(body, [(name, PLY_TYPES[kind]) for _, kind, name in fields])
    assert f"element vertex {len(vertices)}\n".encode() in header
    return vertices


def write_and_read(depth, camera, photo=None):
    photo = photo or Image.new("RGB", depth.shape[::-1])
    write_point_cloud(depth.astype(np.float32), photo, camera, OutputFile(Path("cloud.ply"), overwrite=True))
    return read_ply("cloud.ply")


def test_points_follow_the_pinhole_model():
    photo = Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3))
    vertices = write_and_read(np.array([[10, 0, 0], [0, 0, 20]]), CameraIntrinsics(5, 5), photo)
    assert vertices[["x", "y", "z", "red", "green", "blue"]].tolist() == [(-2, -1, 10, 0, 1, 2), (4, 2, 20, 15, 16, 17)]


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_normals_are_the_planes_and_face_the_camera(x_tilt, y_tilt):
    normal, (v, u) = np.array([x_tilt, y_tilt, 1]), np.indices((20, 30))
    depth = 2 / (x_tilt * (u - 12) / 100 + y_tilt * (v - 9) / 120 + 1)
    depth[5:9, 5:9] = 0
    vertices = write_and_read(depth, CameraIntrinsics(100, 120, 12, 9))
    assert np.allclose(vertices[["nx", "ny", "nz"]].tolist(), -normal / np.linalg.norm(normal), atol=2e-3)


@pytest.mark.parametrize("unit", [0.001, 1])
def test_curtain_is_flying_and_a_grazing_floor_is_not(unit):
    step = np.where(np.arange(200) < 100, 1500, 3000) * np.ones((120, 1))
    blurred = (unit * uniform_filter(step, 7)).astype(np.float32)
    flying = find_flying_pixels(blurred, 500)
    assert flying[:, 97:103].all() and not flying[:, :94].any() and not flying[:, 106:].any()
    floor = (unit * 1600 * 500 / np.arange(15, 135)[:, None] * np.ones(200)).astype(np.float32)  # up to 53 meters
    assert not find_flying_pixels(floor, 500)[15:].any()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("camera-intrinsics.txt", "5.85e+02 0.0e+00 3.2e+02\n0 5.8e+02 2.4e+02\n0 0 1\n"),
        ("intrinsic_color.txt", "585 0 320 0\r\n0 580 240 0\r\n0 0 1 0\r\n0 0 0 1\r\n"),
        ("camera_matrix.csv", "\ufeff585.0, 0.0, 320.0\n0.0, 580.0, 240.0\n0.0, 0.0, 1.0"),
        ("k.json", json.dumps({"width": 640, "height": 480, "intrinsic_matrix": [585, 0, 0, 0, 580, 0, 320, 240, 1]})),
    ],
)
def test_intrinsics_files(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")
    camera = read_intrinsics(Path(name))
    assert camera.get_parameters(640, 480) == (585, 580, 320, 240)
    if name.endswith(".json"):  # Only it states the size that it is for.
        assert camera.get_parameters(1280, 960) == (1170, 1160, 640.5, 480.5)
    else:
        with pytest.raises(GuideganError, match=f"{name}: its principal point"):
            camera.get_parameters(1280, 960)


@pytest.mark.parametrize("text", ["", "585 0 320", "585 0 0 0 585 0 320 240 1", "nan 0 1 0 1 1 0 0 1", "a b", "[1]"])
@pytest.mark.parametrize("name", ["k.txt", "k.json"])
def test_invalid_intrinsics_name_the_file(name, text):
    Path(name).write_text(text)
    with pytest.raises(GuideganError, match=f"^{name}: not a camera matrix"):
        read_intrinsics(Path(name))


def test_command_drops_flying_pixels_and_converts_units():
    depth = np.full((48, 64), 1500, np.uint16)
    depth[:, 32:], depth[:, 31] = 3000, 2200
    Image.fromarray(depth).save("depth.png")
    Image.new("RGB", (64, 48)).save("photo.png")
    arguments = "translate", "depth.png", "--guide", "photo.png", "--depth-scale", 1000
    assert "needs --ply" in get_error_line(*arguments, status=2)
    for options, expected in [((), [1.5, 3]), (["--keep-flying-pixels"], [1.5, 2.2, 3])]:
        (record,) = run_cli_json(*arguments, "--ply", 500, *options)["results"]
        assert np.unique(read_ply(record["ply"])["z"]).tolist() == pytest.approx(expected)

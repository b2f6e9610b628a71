"""Depth and its photo as a colored point cloud with normals, in binary PLY."""

import numpy as np
from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.intrinsics import CameraIntrinsics
from guidegan_cli.media.depth.surfaces import compute_disparity_slopes

VERTEX_DTYPE = np.dtype([("position", "<f4", 3), ("normal", "<f4", 3), ("color", "u1", 3)])
PLY_HEADER = """ply
format binary_little_endian 1.0
element vertex {count}
property float x
property float y
property float z
property float nx
property float ny
property float nz
property uchar red
property uchar green
property uchar blue
end_header
"""


def write_point_cloud(depth: np.ndarray, photo: Image.Image, camera: CameraIntrinsics, output: OutputFile) -> None:
    """Write one point for each positive float32 depth: x points right, y down and z forward."""
    (fx, fy, cx, cy), valid = camera.get_parameters(*photo.size), depth > 0
    rows, columns = valid.nonzero()
    u, v, z = (columns - cx).astype(np.float32), (rows - cy).astype(np.float32), depth[valid]
    vertices = np.empty(len(z), VERTEX_DTYPE)
    vertices["position"] = np.column_stack([u / fx * z, v / fy * z, z])
    # A plane n·p = d has the disparity (nx·u / fx + ny·v / fy + nz) / d. The negation faces the camera.
    x_slope, y_slope = (slope[valid] for slope in compute_disparity_slopes(depth))
    normals = -np.column_stack([fx * x_slope, fy * y_slope, 1 - u * x_slope - v * y_slope])
    vertices["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    vertices["color"] = np.asarray(photo)[valid]
    with output.stage() as path, path.open("wb") as file:
        file.write(PLY_HEADER.format(count=len(vertices)).encode())
        file.write(vertices.data)

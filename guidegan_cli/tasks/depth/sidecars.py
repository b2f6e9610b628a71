"""The files that present a depth result in other forms."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.depth.colormap import colorize_depth
from guidegan_cli.media.depth.holes import DepthConvention
from guidegan_cli.media.depth.intrinsics import CameraIntrinsics, read_intrinsics
from guidegan_cli.media.depth.point_cloud import write_point_cloud
from guidegan_cli.media.depth.surfaces import find_flying_pixels
from guidegan_cli.media.image_writing import write_image
from guidegan_cli.media.images import composite_on_white
from guidegan_cli.tasks.depth.options import DepthOptions


def write_preview(depth: np.ndarray, convention: DepthConvention, output: OutputFile) -> None:
    write_image(colorize_depth(depth, valid=convention.get_valid_mask(depth)), output)


class PointCloudWriter:
    def __init__(self, options: DepthOptions) -> None:
        assert options.ply is not None
        self.options = options
        self.camera = read_intrinsics(options.ply) if isinstance(options.ply, Path) else options.ply

    def prepare(
        self, depth: np.ndarray, convention: DepthConvention, photo: Image.Image
    ) -> Callable[[OutputFile], None]:
        """Return the function that writes the cloud. Intrinsics that do not fit fail before anything is written."""
        return partial(
            self._write, depth, convention, photo, CameraIntrinsics(*self.camera.get_parameters(*photo.size))
        )

    def _write(
        self,
        depth: np.ndarray,
        convention: DepthConvention,
        photo: Image.Image,
        camera: CameraIntrinsics,
        output: OutputFile,
    ) -> None:
        values = np.where(convention.get_valid_mask(depth), depth, 0).astype(np.float32) / self.options.depth_scale
        if not self.options.keep_flying_pixels:
            values[find_flying_pixels(values, (camera.fx + camera.fy) / 2)] = 0
        write_point_cloud(values, composite_on_white(photo), camera, output)

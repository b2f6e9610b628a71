"""Finding photos with ground-truth depth: in directories of matching files, or in NYU's labeled `.mat` file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from guidegan_cli.data.splits import Split, find_split_directory, has_splits, list_split_files
from guidegan_cli.errors import GuideganError, MissingDataError, prefix_errors, summarize_error
from guidegan_cli.files.matching import FileMatcher
from guidegan_cli.files.paths import list_subdirectories
from guidegan_cli.media.depth.holes import standardize_depth
from guidegan_cli.media.depth.io import DEPTH_HANDLER, read_depth
from guidegan_cli.media.images import IMAGE_SUFFIXES, composite_on_white, read_image
from guidegan_cli.media.samples import get_sample_stereo_paths
from guidegan_cli.tasks.depth.checks import check_depth_matches_guide

PHOTO_DIRECTORIES, GROUND_TRUTH_DIRECTORIES = ("rgb", "wide"), ("depth", "highres_depth")  # ours, and ARKitScenes'
SENSOR_DIRECTORY = "lowres_depth"
MAX_SENSOR_RATIO = 2  # between the medians of the sensor's depth and the ground truth
NYU_FILE_NAME = "nyu_depth_v2_labeled.mat"
NYU_TRAINING_COUNT = 1000  # The rest are the test split, as in the papers on depth upsampling.

type RgbdPair = tuple[np.ndarray, np.ndarray]  # a photo, (H, W, 3) uint8, and positive depth with holes, (H, W)


class RgbdFrame(NamedTuple):
    photo: np.ndarray
    depth: np.ndarray  # the ground truth, of the photo's size
    sensor_depth: np.ndarray | None = None  # a sensor's own measurement of the same view, of any size


@dataclass(frozen=True)
class RgbdRecord:
    name: str
    path: Path
    read: Callable[[], RgbdFrame] = field(compare=False)
    has_sensor_depth: bool = False


def find_rgbd_records(root: Path, split: Split) -> list[RgbdRecord]:
    """Return a split's records, without reading them. A directory that has no splits is used whole."""
    if root.is_file():
        return _find_nyu_records(root, split)
    if not root.is_dir():
        raise MissingDataError(f"{root}: no such directory.")
    subdirectories = list_subdirectories(root)
    if split_directory := find_split_directory(subdirectories, split):
        return find_rgbd_records(split_directory, split)
    if records := _find_scene_records(root, split):
        return records
    if (root / NYU_FILE_NAME).is_file():
        return _find_nyu_records(root / NYU_FILE_NAME, split)
    scenes = () if has_splits(subdirectories) else subdirectories.values()
    if records := [record for scene in scenes for record in _find_scene_records(scene, split, f"{scene.name}/")]:
        return records
    raise MissingDataError(f"{root}: holds no {split} frames.")


def get_sample_record() -> RgbdRecord:
    photo_path, disparity_path = get_sample_stereo_paths()

    def read_pair() -> RgbdFrame:
        with np.load(disparity_path) as arrays:
            return RgbdFrame(np.asarray(read_image(photo_path)), arrays["arr_0"])

    return RgbdRecord("motorcycle", disparity_path, read_pair)


def _find_scene_records(scene: Path, split: Split, prefix: str = "") -> list[RgbdRecord]:
    """Return the records of a directory that has a subdirectory for each kind of file, or none if it has not."""
    subdirectories, suffixes = list_subdirectories(scene), DEPTH_HANDLER.input_suffixes
    photo_directory, depth_directory = (
        next((subdirectories[name] for name in names if name in subdirectories), None)
        for names in (PHOTO_DIRECTORIES, GROUND_TRUTH_DIRECTORIES)
    )
    if not photo_directory or not depth_directory:
        return []
    if not (paths := list_split_files(depth_directory, suffixes, split)):
        raise MissingDataError(f"{depth_directory}: holds no depth maps ({', '.join(suffixes)}).")
    photos, sensor_directory = FileMatcher(photo_directory, IMAGE_SUFFIXES), subdirectories.get(SENSOR_DIRECTORY)
    sensor_maps = FileMatcher(sensor_directory, suffixes, description="sensor depth") if sensor_directory else None
    return [
        RgbdRecord(
            name=prefix + path.relative_to(depth_directory).with_suffix("").as_posix(),
            path=path,
            read=partial(_read_frame, path, path.relative_to(depth_directory), photos, sensor_maps),
            has_sensor_depth=sensor_maps is not None,
        )
        for path in paths
    ]


def _read_frame(path: Path, relative_path: Path, photos: FileMatcher, sensor_maps: FileMatcher | None) -> RgbdFrame:
    photo, depth = composite_on_white(read_image(photos.find_match(path, relative_path))), read_depth(path)
    with prefix_errors(path):
        if depth.shape[::-1] != photo.size:
            sizes = f"is {depth.shape[1]}×{depth.shape[0]} and its photo {photo.width}×{photo.height}"
            raise GuideganError(f"{sizes}. Ground-truth depth must have its photo's size.")
        depth = standardize_depth(depth)
    sensor_depth = (
        _read_sensor_depth(sensor_maps.find_match(path, relative_path), photo, depth) if sensor_maps else None
    )
    return RgbdFrame(np.asarray(photo), depth, sensor_depth)


def _read_sensor_depth(path: Path, photo: Image.Image, ground_truth: np.ndarray) -> np.ndarray:
    depth = read_depth(path)
    with prefix_errors(path):
        check_depth_matches_guide(depth, photo)
        depth = standardize_depth(depth)
        ratio = np.median(depth[depth > 0]) / np.median(ground_truth[ground_truth > 0])
        if not 1 / MAX_SENSOR_RATIO < ratio < MAX_SENSOR_RATIO:
            raise GuideganError(f"its median is {ratio:.3g} times the ground truth's. Store both in the same unit.")
    return depth


def _find_nyu_records(path: Path, split: Split) -> list[RgbdRecord]:
    import h5py  # Deferred: only this layout needs it.

    def read_pair(index: int) -> RgbdFrame:
        try:
            with h5py.File(path) as file:  # MATLAB stores the axes in reverse order.
                photo, depth = file["images"][index].T, file["depths"][index].T
            return RgbdFrame(np.ascontiguousarray(photo), standardize_depth(read_depth(depth)))
        except (OSError, GuideganError) as error:
            raise GuideganError(f"{path}, frame {index}: {summarize_error(error)}") from error

    try:
        with h5py.File(path) as file:
            indices = range(min(len(file["images"]), len(file["depths"])))
    except (OSError, KeyError) as error:
        raise MissingDataError(
            f"{path}: truncated, or not NYU's labeled dataset ({summarize_error(error)})."
        ) from error
    indices = indices[:NYU_TRAINING_COUNT] if split == "train" else indices[NYU_TRAINING_COUNT:]
    if not indices:
        raise MissingDataError(f"{path}: has no {split} frames: the first {NYU_TRAINING_COUNT} train, the rest test.")
    return [RgbdRecord(f"{index:04}", path, partial(read_pair, index)) for index in indices]

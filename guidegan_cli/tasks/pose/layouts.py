"""Finding pairs of images of one person, in PATN's layout."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from guidegan_cli.data.splits import Split
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.files.paths import is_hidden, list_files, list_subdirectories
from guidegan_cli.files.text import TextTable
from guidegan_cli.media.images import IMAGE_SUFFIXES, read_image
from guidegan_cli.media.keypoints import read_keypoints
from guidegan_cli.media.skeleton import JOINT_COUNT, Joints

logger = logging.getLogger(__name__)
FASHION_CROP_SIZE = 176, 256
MISSING_JOINTS = np.full((JOINT_COUNT, 2), np.nan)


@dataclass(frozen=True, slots=True)
class PosePair:
    source: Path
    target: Path
    source_joints: Joints = field(compare=False)
    target_joints: Joints = field(compare=False)

    @property
    def name(self) -> str:
        return f"{self.source.stem}_to_{self.target.stem}"


def find_pose_pairs(root: Path, split: Split) -> list[PosePair]:
    directory = list_subdirectories(root).get(split) if root.is_dir() else None
    if directory is None:
        raise MissingDataError(f"{root / split}: no such directory.")
    images = {path.relative_to(directory).as_posix(): path for path in list_files(directory, IMAGE_SUFFIXES)}
    annotation_path, pairs_path = (_find_table(root, f"{kind}-{split}.csv") for kind in ("annotation", "pairs"))
    joints = {frame.name: frame.people[0] for frame in read_keypoints(annotation_path).frames if frame.people}
    joints = _undo_fashion_crop(joints, images, annotation_path)
    name_pairs = read_name_pairs(pairs_path)
    pairs = [
        PosePair(images[source], images[target], joints.get(source, MISSING_JOINTS), joints[target])
        for source, target in name_pairs
        if source in images and target in images and target in joints
    ]
    requirement = f"an image in {directory} or joints in {annotation_path.name}"
    if not pairs:
        raise GuideganError(f"{pairs_path}: each of its {len(name_pairs)} pairs lacks {requirement}.")
    if skipped_count := len(name_pairs) - len(pairs):
        logger.warning(
            "%s: skipping %d of %d pairs, which lack %s.", pairs_path, skipped_count, len(name_pairs), requirement
        )
    return pairs


def read_name_pairs(path: Path) -> list[tuple[str, str]]:
    """Return the `from` and `to` columns of a table. Any rows above its header are skipped."""
    rows = TextTable.read(path).iter_rows()
    header = next((names for _, row in rows if {"from", "to"} <= set(names := [cell.lower() for cell in row])), None)
    if header is None:
        raise GuideganError(f"{path}: has no header from,to.")
    source_column, target_column, pairs = header.index("from"), header.index("to"), []
    for line_number, row in rows:
        if len(row) <= max(source_column, target_column):
            raise GuideganError(f"{path}, line {line_number}: expected the names of two images.")
        pairs.append((row[source_column], row[target_column]))
    return pairs


def _undo_fashion_crop(joints: dict[str, Joints], images: dict[str, Path], table_path: Path) -> dict[str, Joints]:
    """Return the joints in the images' pixels. PATN's DeepFashion tables are of a 176×256 center crop."""
    points, (crop_width, crop_height) = np.array([*joints.values()]).reshape(-1, 2), FASHION_CROP_SIZE
    if not len(points) or (np.nanmax(points, 0) > FASHION_CROP_SIZE).any():
        return joints
    for path in (images[name] for name in joints if name in images):
        with suppress(GuideganError):  # Training reports it.
            width, height = read_image(path).size
            # Under another name, the table is recognized by people who stand at the crop's center and not the image's.
            is_off_center = width == height == crop_height and abs(np.nanmean(points[:, 0]) - crop_width / 2) < 10
            if width / height < crop_width / crop_height - 0.01 or not (is_off_center or "fasion" in table_path.name):
                return joints
            scale = height / crop_height
            return {name: scale * each + ((width - scale * crop_width) / 2, 0) for name, each in joints.items()}
    return joints


def _find_table(root: Path, name: str) -> Path:
    """The published tables' names have a prefix, such as `market-`."""
    paths = [path for path in sorted(root.iterdir()) if path.name.lower().endswith(name) and not is_hidden(path.name)]
    if not paths:
        raise MissingDataError(f"{root}: holds no *{name}.")
    if len(paths) > 1:
        raise GuideganError(f"{root}: holds both {paths[0].name} and {paths[1].name}. Keep one of them.")
    return paths[0]

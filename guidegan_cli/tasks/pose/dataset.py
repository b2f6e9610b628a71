"""Pose transfer's training data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import truediv
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from guidegan_cli.data.cache import LoadingCache
from guidegan_cli.data.splits import split_holdout
from guidegan_cli.data.subsets import get_evenly_spaced_indices
from guidegan_cli.errors import GuideganError
from guidegan_cli.media.images import read_image
from guidegan_cli.media.letterbox import Letterbox
from guidegan_cli.media.skeleton import JOINT_COUNT, Joints, flip_joints
from guidegan_cli.ops.conversion import hwc_to_nchw
from guidegan_cli.ops.letterbox import letterbox_image
from guidegan_cli.tasks.paired.dataset import PairedDataset
from guidegan_cli.tasks.pose.alignment import letterbox_joints
from guidegan_cli.tasks.pose.config import PoseConfig, PoseModelSpec
from guidegan_cli.tasks.pose.layouts import PosePair, find_pose_pairs

INSPECTED_IMAGE_COUNT = 9


class PoseExample(NamedTuple):
    """Letterboxed (H, W, 3) uint8 images, and the joints of the target and of the source in their coordinates."""

    source: np.ndarray
    target: np.ndarray
    joints: Joints
    source_joints: Joints


class PoseDataset(PairedDataset[PoseConfig]):
    def __init__(self, config: PoseConfig) -> None:
        super().__init__(config)
        all_pairs = find_pose_pairs(self.root, "train")
        self.pairs, self.validation_pairs = split_holdout(all_pairs, config.data.holdout)
        paths = list(dict.fromkeys(path for pair in all_pairs for path in (pair.source, pair.target)))
        aspect_ratio = 1 if config.network.is_square else _estimate_aspect_ratio(paths)
        self.model_spec = PoseModelSpec(arch=config.arch, network=config.network, aspect_ratio=aspect_ratio)
        self._indices = {path: index for index, path in enumerate(paths)}
        self._images = LoadingCache(paths, self._load_image, lambda item: item[0].nbytes, config.data.cache_mb << 20)

    def __len__(self) -> int:
        return len(self.pairs)

    def describe(self) -> str:
        return f"Pairs: {len(self.pairs)} to train on, and {len(self.validation_pairs)} to validate on."

    def get_file_groups(self) -> list[Sequence[Path]]:
        return [self._images.records]

    def get_example(self, index: int, rng: np.random.Generator) -> list[Tensor]:
        """Return the source, the target's joints, the target, and each joint's flow in the units of `warp_images`."""
        source, target, joints, source_joints = self.read_example(self.pairs, index)
        data, canvas_size = self.config.data, np.array(self.model_spec.canvas_size)
        if data.horizontal_flip and rng.random() < 0.5:
            source, target = source[:, ::-1], target[:, ::-1]
            joints, source_joints = (flip_joints(each, canvas_size[0]) for each in (joints, source_joints))
        source_offset, target_offset = np.rint(rng.uniform(-1, 1, (2, 2)) * data.shift * canvas_size).astype(int)
        joints = np.where(rng.random((JOINT_COUNT, 1)) < data.joint_dropout, np.nan, joints + target_offset)
        source, target = _shift_image(source, source_offset), _shift_image(target, target_offset)
        joint_flow = 2 * (source_joints + source_offset - joints) / canvas_size
        joint_rows, flow_rows = (torch.tensor(each[None], dtype=torch.float32) for each in (joints, joint_flow))
        return [hwc_to_nchw(source), joint_rows, hwc_to_nchw(target), flow_rows]

    def read_example(self, pairs: Sequence[PosePair], index: int) -> PoseExample:
        """Return the pair at `index` or, if one of its images is unreadable, the next readable pair."""
        for offset in range(len(pairs)):
            pair = pairs[(index + offset) % len(pairs)]
            source, target = (self._images.get(self._indices[path]) for path in (pair.source, pair.target))
            if source and target:
                joints = letterbox_joints(pair.target_joints, target[1])
                return PoseExample(source[0], target[0], joints, letterbox_joints(pair.source_joints, source[1]))
        raise self._images.make_error()

    def iter_validation_examples(self, max_count: int) -> Iterator[PoseExample]:
        """Yield held-out examples, or training examples if none can be read."""
        pairs = self.validation_pairs or self.pairs
        for index in get_evenly_spaced_indices(len(pairs), max_count):
            try:
                yield self.read_example(pairs, index)
            except GuideganError:
                yield self.read_example(self.pairs, index)

    def _load_image(self, path: Path) -> tuple[np.ndarray, Letterbox]:
        image, canvas_size = read_image(path), self.model_spec.canvas_size
        return letterbox_image(image, canvas_size), Letterbox(image.size, canvas_size)


def _estimate_aspect_ratio(paths: Sequence[Path]) -> float:
    """Return the median width over height of some of the images, or 1 if none of those can be read."""
    ratios = []
    for index in get_evenly_spaced_indices(len(paths), INSPECTED_IMAGE_COUNT):
        with suppress(GuideganError):  # Training reports it.
            ratios.append(truediv(*read_image(paths[index]).size))
    return median_low(ratios) if ratios else 1


def _shift_image(image: np.ndarray, offset: np.ndarray) -> np.ndarray:
    columns, rows = np.arange(image.shape[1]) - offset[0], np.arange(image.shape[0]) - offset[1]
    return image.take(rows, 0, mode="clip").take(columns, 1, mode="clip")

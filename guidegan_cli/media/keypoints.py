"""Reading keypoint files in OpenPose's, COCO's, MMPose's and PATN's formats."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.files.paths import get_natural_sort_key, list_files
from guidegan_cli.files.text import TextTable
from guidegan_cli.media.handlers import GuideHandler
from guidegan_cli.media.skeleton import JOINT_COUNT, JOINT_ORDERS, Joints, PoseFrame, convert_joints
from guidegan_cli.media.sources import get_source_name, is_encoded, open_source, to_array

KEYPOINT_SUFFIXES = (".json", ".csv")
FORMAT_NAMES = "OpenPose's, COCO's or MMPose's JSON, a JSON list of [x, y] pairs, or PATN's annotation CSV"
MIN_MMPOSE_SCORE = 0.3  # MMPose places every joint, visible or not, and draws only those above this score.
PATN_SEPARATORS = ' \xa0\t,;:"'


@dataclass(frozen=True)
class Keypoints:
    """The poses of one guide. `source_name` identifies it in error messages."""

    source_name: str
    frames: list[PoseFrame]


def read_keypoints(source: Any) -> Keypoints:
    """Read a file, a directory of files in natural order, encoded JSON, or an array.

    An array is (J, 2), or (J, 3) with confidences, or a stack of either.
    """
    if not isinstance(source, str | PathLike):
        return Keypoints("the guide", _read_json(source) if is_encoded(source) else _parse_array(source))
    path = Path(source)
    files = sorted(list_files(path, KEYPOINT_SUFFIXES), key=get_natural_sort_key) if path.is_dir() else [path]
    return Keypoints(str(path), [frame for file in files for frame in _read_file(file)])


def _read_file(path: Path) -> list[PoseFrame]:
    if path.suffix.lower() not in KEYPOINT_SUFFIXES:
        raise GuideganError(f"{path}: a pose is given as a photo, a video, or keypoints in {FORMAT_NAMES}.")
    return list(_read_patn(path)) if path.suffix.lower() == ".csv" else _read_json(path)


def _read_json(source: Any) -> list[PoseFrame]:
    with open_source(source) as file:
        try:
            return _parse_document(json.load(file), Path(get_source_name(source, "pose")).stem)
        except KeyError as error:
            raise GuideganError(f"lacks the key {error}. Expected {FORMAT_NAMES}.") from error
        except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            reason = summarize_error(error)
            raise GuideganError(f"cannot be read as keypoints: {reason}. Expected {FORMAT_NAMES}.") from error


def _parse_array(source: Any) -> list[PoseFrame]:
    try:
        poses = np.array(np.ma.filled(to_array(source, channels_last=False).astype(float), np.nan), ndmin=3)
        return [PoseFrame.from_detections(str(index), [convert_joints(rows)]) for index, rows in enumerate(poses)]
    except (ValueError, TypeError) as error:
        raise GuideganError(f"The guide cannot be read as keypoints: {summarize_error(error)}.") from error


def _parse_person(numbers: list[Any], scores: list[float] | None = None) -> Joints:
    """Take rows of (x, y) or (x, y, confidence), or a flat list of either."""
    if not numbers:
        return np.full((JOINT_COUNT, 2), np.nan)
    rows = np.array(numbers, float)
    if rows.ndim == 1:  # No joint count is two thirds of another.
        rows = rows.reshape(-1, 2 if rows.size / 2 in JOINT_ORDERS else 3)
    if scores is not None:
        rows = np.column_stack([rows[:, :2], np.array(scores, float) >= MIN_MMPOSE_SCORE])
    return convert_joints(rows)


def _parse_document(document: Any, name: str) -> list[PoseFrame]:
    if isinstance(document, dict) and "annotations" in document:
        return _parse_coco(document["annotations"], document.get("images", []))
    if isinstance(document, dict) and "instance_info" in document:  # MMPose's demos
        document = document["instance_info"]
    records = document if isinstance(document, list) else [document]
    if records and all(isinstance(record, list) for record in records):  # bare coordinates
        poses = np.array(records, float, ndmin=3).tolist()
        return [PoseFrame.from_detections(f"{name}:{i}", [_parse_person(pose)]) for i, pose in enumerate(poses)]
    if any("instances" in record for record in records):  # a video, from MMPose
        return [_parse_mmpose_frame(record, f"{name}:{index}") for index, record in enumerate(records)]
    if any("keypoints" in record for record in records):  # a detector's results, in COCO's form
        return _parse_coco(records, [])
    names = [f"{name}:{index}" for index in range(len(records))] if len(records) > 1 else [name]
    return list(map(_parse_openpose, records, names))


def _parse_mmpose_frame(record: dict[str, Any], name: str) -> PoseFrame:
    people = [_parse_person(person["keypoints"], person.get("keypoint_scores")) for person in record["instances"]]
    return PoseFrame.from_detections(name, people)


def _parse_openpose(record: dict[str, Any], name: str) -> PoseFrame:
    people = [_parse_person(person.get("pose_keypoints") or person["pose_keypoints_2d"]) for person in record["people"]]
    return PoseFrame.from_detections(name, people, (record.get("canvas_width"), record.get("canvas_height")))


def _parse_coco(annotations: list[dict[str, Any]], images: list[dict[str, Any]]) -> list[PoseFrame]:
    images_by_id = {image["id"]: image for image in images}
    people_by_id: defaultdict[Any, list[Joints]] = defaultdict(list, {image_id: [] for image_id in images_by_id})
    for annotation in annotations:
        people_by_id[annotation.get("image_id", 0)].append(
            _parse_person(annotation["keypoints"], annotation.get("keypoint_scores"))
        )
    frames = []
    for image_id, people in people_by_id.items():
        image = images_by_id.get(image_id, {})
        name, size = str(image.get("file_name", image_id)), (image.get("width"), image.get("height"))
        frames.append(PoseFrame.from_detections(name, people, size))
    return frames


def _read_patn(path: Path) -> Iterator[PoseFrame]:
    """Spreadsheets quote these rows and split them at their commas, so only the brackets are relied on."""
    header_and_body = TextTable.read(path).split_header(["keypoints_x", "keypoints_y"])
    if header_and_body is None:
        raise GuideganError(f"{path}: has no header name:keypoints_y:keypoints_x. Expected {FORMAT_NAMES}.")
    header, body = header_and_body
    is_x_first = header.index("keypoints_x") < header.index("keypoints_y")
    for line_number, line in body.lines:
        try:
            name, *lists = line.rsplit("[", 2)
            first, second = (re.findall(r'[^\s,;"]+', text[: text.index("]")]) for text in lists)
            rows = np.array([first, second] if is_x_first else [second, first], float).T
            yield PoseFrame.from_detections(name.strip(PATN_SEPARATORS), [convert_joints(rows)])
        except ValueError as error:
            raise GuideganError(f"{path}, line {line_number}: expected a name and two lists of 18 numbers.") from error


KEYPOINT_HANDLER = GuideHandler(
    input_suffixes=KEYPOINT_SUFFIXES,
    read=read_keypoints,
    allows_multiple=True,
    stem_suffix="_keypoints",
    reads_directories=True,
)

"""Generates small datasets and inputs."""

import json

import numpy as np
from PIL import Image, ImageDraw

# OpenPose's 18 joints of someone who faces the camera, in a 32-pixel square.
STANDING = np.array(
    [
        (16, 6),
        (16, 10),
        (13, 10),
        (11, 14),
        (10, 18),
        (19, 10),
        (21, 14),
        (22, 18),
        (14, 18),
        (14, 22),
        (14, 27),
        (18, 18),
        (18, 22),
        (18, 27),
        (15, 5),
        (17, 5),
        (14, 6),
        (18, 6),
    ]
)


def read_pixels(image):
    """Return a Pillow image or an image file as signed integers."""
    return np.asarray(image if isinstance(image, Image.Image) else Image.open(image)).astype(int)


def draw_ellipse(rng, sketch, side=32):
    """An ellipse on white: an outline, or filled with a random color."""
    image = Image.new("RGB", (side, side), "white")
    box = [*rng.integers(2, side // 3, 2), *rng.integers(2 * side // 3, side - 2, 2)]
    look = {"outline": "black"} if sketch else {"fill": tuple(rng.integers(0, 200, 3).tolist())}
    ImageDraw.Draw(image).ellipse(box, **look)
    return image


def write_ellipses(directory, sketch=False, count=3):
    directory.mkdir(parents=True)
    rng = np.random.default_rng(int(sketch))
    for index in range(count):
        draw_ellipse(rng, sketch).save(directory / f"{index}.png")


def make_box_scene(rng, width=64, height=48):
    """A photo of two boxes before a wall, and its depth in millimeters."""
    photo, depth = np.empty((height, width, 3), np.uint8), np.full((height, width), 3000, np.uint16)
    photo[:] = rng.integers(0, 80, 3)
    for distance, darkest in [(2000, 90), (1000, 180)]:
        top, left = rng.integers(2, height // 2), rng.integers(2, width // 2)
        box = np.s_[
            top : top + rng.integers(height // 4, height // 2), left : left + rng.integers(width // 4, width // 2)
        ]
        photo[box], depth[box] = darkest + rng.integers(0, 70, 3), distance
    return photo, depth


def write_rgbd_frames(root, count, seed=0):
    rng = np.random.default_rng(seed)
    for index in range(count):
        for directory, array in zip(("rgb", "depth"), make_box_scene(rng), strict=True):
            (root / directory).mkdir(parents=True, exist_ok=True)
            Image.fromarray(array).save(root / directory / f"{index}.png")


def draw_figure(joints, color, side=32):
    image = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(image).rectangle([joints[4][0], joints[0][1], joints[7][0], joints[10][1]], color)
    return image


def write_people(root, split, count, seed=0):
    """People of one color each, who stand in three places, in PATN's layout."""
    (root / split).mkdir(parents=True)
    rng, annotations, pairs = np.random.default_rng(seed), ["name:keypoints_y:keypoints_x"], ["from,to"]
    for person in range(count):
        color, names = tuple(rng.integers(0, 200, 3).tolist()), [f"{person}_{place}.png" for place in range(3)]
        for name, step in zip(names, (-7, 0, 7), strict=True):
            joints = np.add(STANDING, (step, 0))
            draw_figure(joints, color).save(root / split / name)
            annotations.append(f"{name}: {joints[:, 1].tolist()}: {joints[:, 0].tolist()}")
        pairs += [f"{first},{second}" for first in names for second in names if first != second]
    for kind, lines in {"annotation": annotations, "pairs": pairs}.items():
        (root / f"{kind}-{split}.csv").write_text("\n".join(lines))


def make_openpose_json(*people, **extra):
    triples = (np.column_stack([joints, np.ones(len(joints))]).ravel().tolist() for joints in people)
    return json.dumps({"people": [{"pose_keypoints_2d": numbers} for numbers in triples], **extra})


def write_sketch_pairs(directory, count, seed=0, side=32):
    """Outlines beside the same ellipses in color."""
    directory.mkdir(parents=True)
    for index in range(count):
        halves = [draw_ellipse(np.random.default_rng([seed, index]), sketch, side) for sketch in (True, False)]
        Image.fromarray(np.hstack(halves)).save(directory / f"{index}.png")

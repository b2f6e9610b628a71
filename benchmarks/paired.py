"""pix2pix, pose and texture transfer against the paper's generators."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

import guidegan_cli
from benchmarks.timing import BenchmarkContext, format_speedup, make_photo, measure_best, print_result
from guidegan_cli.media.sketch import extract_sketch

SIZES = [(128, 128), (4000, 3000)]
PIX2PIX_SIZES = [(256, 256), (1920, 1440), (6000, 4000)]
FRAME_COUNT = 32


def write_poses(path: Path, count: int) -> Path:
    joints = np.random.default_rng(0).uniform(0.2, 0.8, (count, 18 * 3))
    path.write_text(json.dumps([{"people": [{"pose_keypoints_2d": each}]} for each in joints.tolist()]))
    return path


def run_benchmarks(context: BenchmarkContext) -> None:
    def time_job(name: str, models: list[Path], image: Image.Image, guide: Path, **options: object) -> None:
        fast, paper = (
            measure_best(repeats, guidegan_cli.load(model, context.device).translate, image, guide=guide, **options)
            for model, repeats in zip(models, (10, 2), strict=True)
        )
        print_result(f"API, {name}", fast, format_speedup(fast, paper))
        source = context.save_image(image, "input.png")
        print_result(
            f"command, {name}", context.measure_command(2, "translate", source, "--guide", guide, "--model", models[0])
        )

    pose_models, texture_models = (
        [context.save_untrained_model(task, arch) for arch in ("fast", "paper")] for task in ("pose", "texture")
    )
    patch, pose = context.save_image(make_photo((64, 64)), "patch.png"), write_poses(context.directory / "one.json", 1)
    for size in SIZES:
        label = "{}×{}".format(*size)
        time_job(f"pose, {label}", pose_models, make_photo(size), pose, frame=size)
        time_job(f"texture, {label}", texture_models, extract_sketch(make_photo((450, 300))).resize(size), patch)
    edit_model = context.save_untrained_model("pix2pix", "fast")
    for size in PIX2PIX_SIZES:
        label, photo = "pix2pix, {}×{}".format(*size), make_photo(size)
        print_result(f"API, {label}", measure_best(3, guidegan_cli.load(edit_model, context.device).translate, photo))
        source = context.save_image(photo, "input.jpg")
        print_result(f"command, {label}", context.measure_command(1, "translate", source, "--model", edit_model))
    walk = write_poses(context.directory / "walk.json", FRAME_COUNT)
    time_job(f"{FRAME_COUNT} poses, 128×128", pose_models, make_photo(SIZES[0]), walk, frame=SIZES[0])

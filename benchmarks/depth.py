"""Depth against the paper's generator, and against OpenCV's filters for accuracy too."""

from collections.abc import Callable
from itertools import product

import numpy as np
from PIL import Image

import guidegan_cli
from benchmarks.timing import BenchmarkContext, format_speedup, measure_best, print_result
from guidegan_cli.media.depth.holes import get_valid_mask
from guidegan_cli.tasks.depth.degradations import fill_with_nearest
from guidegan_cli.tasks.depth.layouts import get_sample_record

RATIO, BORDER = 8, 6
JOBS = [((640, 480), (640, 480)), ((256, 192), (1920, 1440))]  # the depth map's size, and the guide's


def load_motorcycle(small: tuple[int, int], large: tuple[int, int]) -> tuple[Image.Image, Image.Image]:
    """Return its disparity in hundredths of a pixel, with its holes, and its photo."""
    photo, disparity, _ = get_sample_record().read()
    depth = Image.fromarray(np.nan_to_num(100 * disparity, posinf=0).astype(np.uint16))
    return depth.resize(small, Image.Resampling.NEAREST), Image.fromarray(photo).resize(large)


def list_opencv_filters(small: np.ndarray, guide: np.ndarray) -> dict[str, list[Callable[[], np.ndarray]]]:
    """Return each of OpenCV's methods at several settings."""
    import cv2  # late: it is an extra

    def upsample_bicubic() -> np.ndarray:
        return cv2.resize(small, guide.shape[1::-1], interpolation=cv2.INTER_CUBIC)

    return {
        "bicubic": [upsample_bicubic],
        "guided filter": [
            lambda radius=radius, flat=flat: cv2.ximgproc.guidedFilter(guide, upsample_bicubic(), radius, flat)
            for radius, flat in product((2, 4, 6, 8), (1, 10, 100, 1000))
        ],
        "joint bilateral filter": [
            lambda space=space, color=color: cv2.ximgproc.jointBilateralFilter(
                guide.astype(np.float32), upsample_bicubic(), -1, color, space
            )
            for space, color in product((3, 5, 7), (10, 20, 40, 80))
        ],
    }


def run_benchmarks(context: BenchmarkContext) -> None:
    model, paper = (
        guidegan_cli.load(name, context.device) for name in ("depth", context.save_untrained_model("depth", "paper"))
    )
    photo, ground_truth = (array[:480, :640] for array in get_sample_record().read()[:2])
    valid = get_valid_mask(ground_truth)
    small = fill_with_nearest(ground_truth, valid)[RATIO // 2 :: RATIO, RATIO // 2 :: RATIO].astype(np.float32)

    def compute_rmse(job: Callable[[], np.ndarray]) -> float:
        inner = np.s_[BORDER:-BORDER, BORDER:-BORDER]
        return float(np.sqrt(np.mean((job() - ground_truth)[inner][valid[inner]] ** 2)))

    baseline = print_result("paper, 80×60 to 640×480", measure_best(2, paper.translate, small, guide=photo))
    # Each filter is given its best settings for this very image.
    methods = {
        f"OpenCV's {name}": min(jobs, key=compute_rmse) for name, jobs in list_opencv_filters(small, photo).items()
    }
    ours = {name: lambda name=name: model.translate(small, guide=photo, quality=name)[0] for name in ("fast", "best")}
    for name, job in (ours | methods).items():
        cost = measure_best(20, job)
        print_result(
            f"{name}, 80×60 to 640×480", cost, f"RMSE {compute_rmse(job):.3f}, {format_speedup(cost, baseline)}"
        )
    for sizes in [((80, 60), (640, 480)), *JOBS]:
        (depth, guide), name = load_motorcycle(*sizes), "{}×{} to {}×{}, holed".format(*sizes[0], *sizes[1])
        print_result(f"API, {name}", measure_best(5, model.translate, depth, guide=guide))
        files = context.save_image(depth, "depth.png"), "--guide", context.save_image(guide, "photo.jpg")
        print_result(f"command, {name}", context.measure_command(2, "translate", *files))
    (depth, guide), frame_count = load_motorcycle(*JOBS[0]), 10
    for option in ("denoise", "uncertainty"):
        print_result(f"API, 640×480, {option}", measure_best(5, model.translate, depth, guide=guide, **{option: True}))
    sequence = [depth] * frame_count, [guide] * frame_count
    print_result(
        f"API, {frame_count} frames, temporal", measure_best(2, model.translate_batch, *sequence, temporal=True)
    )
    files = context.save_image(depth, "frame.png"), context.directory / "clouds"
    cost = measure_best(3, model.translate_files, *files, guide=guide, ply=525)
    print_result("API, 640×480, to a depth file and a point cloud", cost)

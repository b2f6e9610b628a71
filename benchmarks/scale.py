"""How time and memory grow with pixels, files and frames. Each job is a whole command, at two sizes."""

import os
from fractions import Fraction

import numpy as np

from benchmarks.depth import load_motorcycle
from benchmarks.timing import BenchmarkContext, Cost, make_photo, print_result
from guidegan_cli.files.atomic_write import OutputFile
from guidegan_cli.media.video.encoding import write_video


def print_scaling(job: str, unit: str, costs: dict[int, Cost]) -> None:
    (few, first), (many, second) = costs.items()
    print_result(f"{job}, {few} {unit}", first)
    print_result(
        f"{job}, {many} {unit}", second, f"{second.seconds / first.seconds:.1f} times as long for {many // few}"
    )


def run_benchmarks(context: BenchmarkContext) -> None:
    sizes = {6: (3000, 2000), 24: (6000, 4000)}
    for detail in (1, 64):
        costs = {
            count: context.measure_command(
                1, "translate", context.save_image(make_photo(size), "photo.jpg"), "--detail", detail
            )
            for count, size in sizes.items()
        }
        print_scaling(f"a style at --detail {detail}", "megapixels", costs)
    for ratio in (16, 1):
        costs = {}
        for count, (width, height) in sizes.items():
            depth, guide = load_motorcycle((width // ratio, height // ratio), (width, height))
            files = context.save_image(depth, "depth.png"), "--guide", context.save_image(guide, "guide.jpg")
            costs[count] = context.measure_command(1, "translate", *files)
        print_scaling(f"holed depth at ratio {ratio}", "megapixels", costs)

    costs, source = {}, context.save_image(make_photo((128, 128)), "small.jpg")
    for count in (1000, 10_000):
        (directory := context.directory / str(count)).mkdir()
        for number in range(count):
            os.link(source, directory / f"{number}.jpg")
        costs[count] = context.measure_command(1, "translate", directory, out=f"out{count}")
    print_scaling("a directory at 128×128", "files", costs)

    costs, scene, clip = {}, np.asarray(make_photo((1280 + 4 * 120, 720))), context.directory / "clip.mp4"
    for count in (30, 120):
        write_video(
            (scene[:, 4 * step : 4 * step + 1280] for step in range(count)),
            OutputFile(clip, overwrite=True),
            Fraction(1, 30),
        )
        costs[count] = context.measure_command(1, "translate", clip)
    print_scaling("a video at 1280×720", "frames", costs)

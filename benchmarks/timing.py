"""What the sections share: clocks, a scratch directory and the report's lines."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image

from guidegan_cli.checkpoints.serialization import TrainingMetadata, save_model
from guidegan_cli.config.resolution import resolve_config
from guidegan_cli.media.samples import get_sample_photo_paths
from guidegan_cli.registry import get_task

# A child of this large process would start with its peak, so a small one stands between.
MEASURE_SCRIPT = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, status)
"""
MAXRSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


class Cost(NamedTuple):
    seconds: float
    mebibytes: float = 0


def measure_best(repeats: int, job: Callable[..., object], *args: object, **options: object) -> Cost:
    def measure_once() -> Cost:
        start_time = time.perf_counter()
        job(*args, **options)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return Cost(time.perf_counter() - start_time)

    return min(measure_once() for _ in range(repeats))


def measure_python(repeats: int, *args: object, status: int = 0) -> Cost:
    def measure_once() -> Cost:
        done = subprocess.run([sys.executable, "-c", MEASURE_SCRIPT, *map(str, args)], capture_output=True, text=True)
        seconds, peak, found = map(float, done.stdout.split())
        if found != status:
            raise RuntimeError(done.stderr)
        return Cost(seconds, peak / MAXRSS_PER_MIB)

    return min(measure_once() for _ in range(repeats))


def print_result(job: str, cost: Cost, comparison: str = "") -> Cost:
    memory = f"{cost.mebibytes:.0f} MiB" if cost.mebibytes else ""
    print(f"  {job:56}{cost.seconds:9.4f} s {memory:>9}  {comparison}", flush=True)
    return cost


def format_speedup(cost: Cost, baseline: Cost, name: str = "paper") -> str:
    return f"{baseline.seconds / cost.seconds:.1f} times as fast as {name}"


def make_photo(size: tuple[int, int]) -> Image.Image:
    """Return sample photos side by side, so that a large image has as much detail per pixel as a small one."""
    image, tiles = Image.new("RGB", size), [Image.open(path).resize((450, 300)) for path in get_sample_photo_paths()]
    for top in range(0, size[1], 300):
        for left in range(0, size[0], 450):
            image.paste(tiles[(top // 300 + left // 450) % len(tiles)], (left, top))
    return image


@dataclass(frozen=True)
class BenchmarkContext:
    directory: Path
    device: str

    def save_image(self, image: Image.Image, name: str) -> Path:
        image.save(self.directory / name, compress_level=1, quality=92)
        return self.directory / name

    def save_untrained_model(self, task: str, arch: str) -> Path:
        """Random weights take as long as trained ones."""
        path = self.directory / f"{task}-{arch}.safetensors"
        save_model(
            get_task(task).training_module.load().build_model(resolve_config(task, None, {"arch": arch})),
            TrainingMetadata(),
            path,
        )
        return path

    def measure_command(self, repeats: int, *args: object, out: str = "out") -> Cost:
        return measure_python(
            repeats, "-m", "guidegan_cli", *args, "--out", self.directory / out, "--device", self.device
        )

"""A training step of each task, and `paper` as it runs by default against plain eager float32."""

import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.depth import load_motorcycle
from benchmarks.timing import BenchmarkContext, Cost, format_speedup, make_photo, print_result
from guidegan_cli.config.base import RawConfig
from guidegan_cli.config.resolution import merge_configs, resolve_config
from guidegan_cli.devices import keep_freed_memory
from guidegan_cli.media.sketch import extract_sketch
from guidegan_cli.registry import get_task
from guidegan_cli.training.distributed.context import DistributedContext
from guidegan_cli.training.loader import BatchLoader
from guidegan_cli.training.trainer import Trainer

IMAGE_COUNT = 16
RUN_PROGRESS = 0.5  # past any warmup stage, where a step has all of its losses


def write_data(root: Path) -> None:
    """Every task finds its own layout here."""
    rng, scene, (depth, guide) = (
        np.random.default_rng(0),
        make_photo((1350, 900)),
        load_motorcycle((640, 480), (640, 480)),
    )
    annotations, pairs = ["name:keypoints_y:keypoints_x"], ["from,to"]
    for number in range(IMAGE_COUNT):
        crop = scene.crop((40 * number, 30 * number, 40 * number + 256, 30 * number + 256))
        pair = Image.fromarray(np.hstack([extract_sketch(crop), crop]))
        directories = {"miso/trainA": crop, "miso/trainB": crop.rotate(90), "pose/train": crop, "texture/train": pair}
        for directory, image in (directories | {"depth/rgb": guide, "depth/depth": depth}).items():
            (root / directory).mkdir(parents=True, exist_ok=True)
            image.save(root / directory / f"{number}.png", compress_level=1)
        annotations.append("{}.png: {}: {}".format(number, *rng.integers(256, size=(2, 18)).tolist()))
        pairs.append(f"{number}.png,{(number + 1) % IMAGE_COUNT}.png")
    for kind, lines in {"annotation": annotations, "pairs": pairs}.items():
        (root / "pose" / f"{kind}-train.csv").write_text("\n".join(lines))


def time_steps(
    context: BenchmarkContext, task: str, settings: RawConfig, steps: int, plain: bool = False
) -> tuple[Cost, float, float]:
    """Return a step's time, the share of it spent waiting for data, and the sum of the first step's losses."""
    settings = merge_configs(settings, {"precision": "float32", "compile": False} if plain else {})
    config = resolve_config(task, None, merge_configs(settings, {"data": {"root": str(context.directory / task)}}))
    trainer = Trainer(get_task(task).dataset.load()(config), torch.device(context.device), DistributedContext())
    if plain:
        torch.backends.cudnn.benchmark = False
        for part in trainer.module.networks.values():
            part.to(memory_format=torch.contiguous_format)
        augment = trainer.module.preprocess_batch
        trainer.module.preprocess_batch = lambda batch: [maps.contiguous() for maps in augment(batch)]
    trainer.initialize_weights()
    with trainer.accelerate(), BatchLoader(trainer) as loader:
        losses = [
            float(sum(trainer.train_step(next(loader), RUN_PROGRESS).values())) for _ in range(max(1, steps // 3))
        ]
        start_time, loader.wait_seconds = time.perf_counter(), 0
        for _ in range(steps):
            last = trainer.train_step(next(loader), RUN_PROGRESS)
        float(sum(last.values()))  # waits for a GPU
        seconds = time.perf_counter() - start_time
        return Cost(seconds / steps), loader.wait_seconds / seconds, losses[0]


def run_benchmarks(context: BenchmarkContext) -> None:
    keep_freed_memory()
    write_data(context.directory)
    on_cpu = context.device == "cpu"
    for task in ("miso", "depth", "pose", "texture"):
        cost, wait_fraction, _ = time_steps(context, task, {}, 24 if on_cpu else 120)
        print_result(f"a step of {task}, fast", cost, f"{wait_fraction:.1%} of it waiting for data")
    settings, steps = ({"arch": "paper", "batch_size": 1}, 3) if on_cpu else ({"arch": "paper"}, 30)
    plain, _, plain_loss = time_steps(context, "miso", settings, steps, plain=True)
    print_result("a step of miso, paper, in plain eager float32", plain, f"first losses sum to {plain_loss:.3f}")
    cost, _, loss = time_steps(context, "miso", settings, steps)
    print_result(
        "a step of miso, paper", cost, f"first losses sum to {loss:.3f}, {format_speedup(cost, plain, 'plain')}"
    )

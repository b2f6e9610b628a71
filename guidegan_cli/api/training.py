"""Training from Python."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from os import fspath
from pathlib import Path
from threading import Event
from typing import Literal, TypedDict, Unpack, overload

from guidegan_cli.api.environment import preserve_environment
from guidegan_cli.config.overrides import Overrides, merge_configs, parse_overrides
from guidegan_cli.errors import UsageError
from guidegan_cli.files.paths import StrPath
from guidegan_cli.training.distributed.torchrun import TorchrunRank
from guidegan_cli.training.job import create_job
from guidegan_cli.training.results import DryRunResult, TrainingProgress, TrainingResult
from guidegan_cli.training.signals import stop_on_signal

ARTWORK_PRESET = "artwork"
CONFIG_KEYWORDS = ("arch", "steps", "epochs", "minutes", "seed", "to", "init")


class TrainKeywords(TypedDict, total=False):
    data: StrPath | None
    style: StrPath | None
    preset: StrPath | None
    out: StrPath | None
    arch: str | None
    steps: int | None
    epochs: int | None
    minutes: float | None
    seed: int | None
    to: str | None
    init: StrPath | None
    set: Overrides | None
    resume: bool
    device: str | None
    gpus: str | Sequence[int] | None
    processes: int | None
    progress: Callable[[TrainingProgress], object] | None
    stop: Event | None


@overload
def train(task: str, *, dry_run: Literal[False] = False, **options: Unpack[TrainKeywords]) -> TrainingResult: ...
@overload
def train(task: str, *, dry_run: bool, **options: Unpack[TrainKeywords]) -> DryRunResult: ...
@preserve_environment()
def train(task: str, *, dry_run: bool = False, **options: Unpack[TrainKeywords]) -> DryRunResult:
    """Train a model, as `guidegan train` does.

    The caller's random state, environment and torch flags are restored afterwards. Ctrl-C saves the run, and then
    raises `KeyboardInterrupt`. Under torchrun, every process but the first raises `SystemExit` when the run ends.

    Args:
        task: "miso", "pix2pix", "depth", "pose" or "texture".
        dry_run: Only validate the configuration and the data, and count the parameters.
        data: The dataset's path. The default is `datasets/PRESET`.
        style: An artwork or a directory of them, on which to fine-tune `painting`. `data` may then name photos.
        preset: A built-in preset's name, or a `.toml` file.
        out: The run directory. The default is a new one under `runs/`.
        arch, steps, epochs, minutes, seed, to, init: The configuration keys of the same names.
        set: Any other keys, as `{"network.size": 256}` or `["network.size=256"]`.
        resume: Continue the run in `out`.
        device: "cpu", "cuda", "cuda:N" or "mps". The default is the fastest one present.
        gpus: The indices of several GPUs, each of which gets a process.
        processes: The number of CPU processes that share each batch.
        progress: Called after each step.
        stop: Setting this event saves and stops the run. If it is given, signals are left to the caller.

    Example:
        >>> result = guidegan_cli.train("miso", data="pets", minutes=10, progress=lambda p: print(p.step, p.losses))
        >>> dogs = guidegan_cli.load(result.model).translate("cat.jpg", z_samples=4)
    """
    start_time, torchrun = time.monotonic(), TorchrunRank.from_environment()
    if unknown_names := options.keys() - TrainKeywords.__annotations__.keys():
        raise UsageError(f"Training takes no `{min(unknown_names)}`. Give configuration keys in `set`.")
    if options.get("gpus") and options.get("device"):
        raise UsageError("Give `gpus` or `device`, not both.")
    data, preset, out, stop = options.get("data"), options.get("preset"), options.get("out"), options.get("stop")
    values = {key: options.get(key) for key in CONFIG_KEYWORDS} | {"data.root": data}
    run_name = ""
    if style := options.get("style"):
        if task != "miso":
            raise UsageError(f"`style` is for the task 'miso', not '{task}'.")
        style_path = Path(style).expanduser().resolve()
        run_name = style_path.name if style_path.is_dir() else style_path.stem
        values |= {"data.root": style, "data.inputs": data and Path(data).expanduser().absolute()}
        data, preset = style, preset or ARTWORK_PRESET
    overrides = merge_configs(
        parse_overrides(options.get("set")), parse_overrides({key: x for key, x in values.items() if x is not None})
    )
    is_worker_rank, job = bool(torchrun and torchrun.rank), None
    if not is_worker_rank:
        preset_name, output_path = fspath(preset) if preset else None, Path(out) if out else None
        job = create_job(task, preset_name, overrides, output_path, options.get("resume", False), dry_run, run_name)

    from guidegan_cli.training.distributed.placement import select_training_devices
    from guidegan_cli.training.launch import check_job, run_job, run_torchrun_worker
    from guidegan_cli.training.loop import LoopControl

    devices = select_training_devices(options.get("device"), options.get("gpus"), options.get("processes"), torchrun)
    with nullcontext(stop) if stop else stop_on_signal(reraise=True) as stop_event:
        if job is None:
            if torchrun and not dry_run:
                run_torchrun_worker(torchrun, devices[0], Path(data) if data else None, stop_event)
            raise SystemExit(0)
        if dry_run:
            return check_job(job)
        return run_job(job, devices, LoopControl(start_time, stop_event, options.get("progress")), torchrun)

"""Running a training job, as rank 0 or as a worker rank."""

import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

import torch

from guidegan_cli.checkpoints.header import read_training_metadata
from guidegan_cli.config.base import TrainConfig
from guidegan_cli.config.resolution import dump_toml, validate_config
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.data.fingerprint import DatasetFingerprint
from guidegan_cli.devices import is_out_of_memory
from guidegan_cli.errors import GuideganError, MissingDataError
from guidegan_cli.files.atomic_write import replace_file
from guidegan_cli.registry import get_task
from guidegan_cli.training.distributed.context import DistributedContext, join_process_group
from guidegan_cli.training.distributed.spawn import spawn_worker_ranks
from guidegan_cli.training.distributed.torchrun import TorchrunRank
from guidegan_cli.training.job import TrainingJob
from guidegan_cli.training.loader import BatchLoader
from guidegan_cli.training.loop import LoopControl, TrainingLoop
from guidegan_cli.training.results import DryRunResult, TrainingResult
from guidegan_cli.training.resumption import find_matching_dataset, open_dataset
from guidegan_cli.training.tensorboard import check_tensorboard_installed, open_scalar_writer
from guidegan_cli.training.trainer import Trainer, load_initial_weights
from guidegan_cli.training.worker_setup import open_warning_pipe

logger = logging.getLogger(__name__)


def check_job(job: TrainingJob) -> DryRunResult:
    """Check everything that can be checked without downloading a backbone or writing a file."""
    config = job.config
    try:
        if config.data.root:
            _open_job_dataset(job)
    except MissingDataError as error:
        if job.has_explicit_data:
            raise
        logger.warning("%s", error)  # A preset can be inspected before its dataset is downloaded.
    with torch.random.fork_rng(devices=[]):
        model = get_task(config.task).training_module.load().build_model(config)
    if config.init and not job.is_resumed:
        load_initial_weights(config.init, model)
    return DryRunResult(config=config, parameters=model.count_parameters())


@torch.enable_grad()  # A notebook may have disabled gradients globally.
def run_job(
    job: TrainingJob, devices: Sequence[torch.device], control: LoopControl, torchrun: TorchrunRank | None = None
) -> TrainingResult:
    """Train as rank 0, of one process for each of `devices`, or of the processes that torchrun started."""
    context = DistributedContext(0, torchrun.world_size if torchrun else len(devices))
    context.get_rows(job.config.batch_size)
    check_tensorboard_installed(job.config)
    dataset, device = _open_job_dataset(job), devices[0]
    process_group = join_process_group(context, device) if torchrun else spawn_worker_ranks(devices, run_worker_rank)
    with open_warning_pipe(), process_group, _fork_rng(device), _report_out_of_memory(job.config):
        if context.world_size > 1:
            context.broadcast_bytes(dataset.config.model_dump_json().encode())
        trainer = Trainer(dataset, device, context)
        _run_main_rank(job, trainer, control)
    return TrainingResult(
        config=job.config,
        parameters=trainer.ema_model.count_parameters(),
        model=job.run.model_path,
        report=job.run.report_path,
        steps=trainer.step,
        kept_step=read_training_metadata(job.run.model_path).steps,
        interrupted=control.stop.is_set(),
    )


def run_worker_rank(
    device: torch.device, context: DistributedContext, data_root: Path | None = None, stop: Event | None = None
) -> None:
    """Take each step that rank 0 takes. It sends the configuration and the state, so no file system need be shared."""
    raw_config = json.loads(context.broadcast_bytes())
    config = validate_config(raw_config["task"], raw_config)
    with _report_out_of_memory(config):
        trainer = Trainer(open_dataset(config.with_data(root=str(data_root)) if data_root else config), device, context)
        trainer.broadcast_state()
        with trainer.accelerate(), BatchLoader(trainer) as loader:
            while True:
                progress, should_stop = context.sync_step_state(should_stop=bool(stop and stop.is_set()))
                if should_stop:
                    return
                trainer.train_step(next(loader), progress)


def run_torchrun_worker(torchrun: TorchrunRank, device: torch.device, data_root: Path | None, stop: Event) -> None:
    context = DistributedContext(torchrun.rank, torchrun.world_size)
    with join_process_group(context, device):
        run_worker_rank(device, context, data_root, stop)


def _open_job_dataset(job: TrainingJob) -> TrainingDataset[Any]:
    dataset = find_matching_dataset(job.run, job.config) if job.is_resumed else open_dataset(job.config)
    if dataset is None:
        raise GuideganError(
            f"{job.run.path}: was trained on another dataset than {job.config.data.root}. Choose another `out`, "
            "with `init` to start from this run's model."
        )
    logger.info("%s", dataset.describe())
    return dataset


def _run_main_rank(job: TrainingJob, trainer: Trainer, control: LoopControl) -> None:
    run, world_size = job.run, trainer.context.world_size
    # Everything that can reject the job runs before the directory is created.
    if not (job.is_resumed and run.state_path.exists()):
        trainer.initialize_weights()
    fingerprint = DatasetFingerprint.from_files(trainer.dataset.get_file_groups())
    with run.lock():
        if not job.is_resumed:
            run.check_unused()
        elif run.state_path.exists():
            trainer.load_state(run.state_path)
        trainer.broadcast_state()
        # With an absolute path, the run resumes from any working directory.
        stored_config = job.config.with_data(root=str(trainer.dataset.root.absolute()))
        replace_file(run.config_path, dump_toml(stored_config).encode())
        run.truncate_after_step(trainer.step)
        replace_file(run.fingerprint_path, fingerprint.model_dump_json().encode())
        precision = "bfloat16" if trainer.uses_bfloat16 else "float32"
        processes = f", as {world_size} processes" if world_size > 1 else ""
        logger.info("Training from step %d, on %s in %s%s.", trainer.step, trainer.device, precision, processes)
        logger.info("Follow it in %s.", run.report_path)
        with open_scalar_writer(job.config, run.path, trainer.step) as write_scalars:
            TrainingLoop(trainer, run, write_scalars, control).train()


@contextmanager
def _fork_rng(device: torch.device) -> Iterator[None]:
    is_cpu = device.type == "cpu"
    with torch.random.fork_rng([] if is_cpu else [device], device_type="cuda" if is_cpu else device.type):
        yield


@contextmanager
def _report_out_of_memory(config: TrainConfig) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        keys = f"batch_size (now {config.batch_size}), or else {config.size_key} or network.width"
        raise GuideganError(f"Training ran out of memory. In a new run, lower {keys}, with `set`.") from error

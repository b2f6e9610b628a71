"""Prefetching batches: on a thread or, when the networks are on a GPU, in worker processes.

`DataLoader` is not used because it cannot prefetch on a thread, replaces a worker's error message with a traceback,
and installs a process-wide SIGCHLD handler.
"""

import os
import time
from collections import deque
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack
from multiprocessing import get_context
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from guidegan_cli.config.base import TrainConfig
from guidegan_cli.data.dataset import TrainingDataset
from guidegan_cli.training.trainer import Trainer
from guidegan_cli.training.worker_setup import initialize_worker, open_warning_pipe

MAX_WORKER_COUNT = 8
EXTRA_PREFETCH_COUNT = 3  # batches, beyond one for each worker

_worker_dataset: TrainingDataset[Any]


class BatchLoader:
    """An endless iterator over this process's rows of each batch, from the trainer's current step.

    Attributes:
        wait_seconds: The time spent waiting for batches. The caller resets it.
    """

    def __init__(self, trainer: Trainer) -> None:
        self.dataset, self.rows, self.next_step = trainer.dataset, trainer.rows, trainer.step
        self.worker_count = _get_worker_count(trainer)
        self.wait_seconds = 0.0
        self._resources, self._pending = ExitStack(), deque[Future[Any]]()

    def __enter__(self) -> Self:
        self._executor: Executor
        if self.worker_count:
            arguments = type(self.dataset), self.dataset.config, self._resources.enter_context(open_warning_pipe())
            self._executor = ProcessPoolExecutor(self.worker_count, get_context("spawn"), _start_worker, arguments)
        else:
            self._executor = ThreadPoolExecutor(1)
        self._resources.callback(self._executor.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def __next__(self) -> list[Tensor]:
        get_batch = _get_worker_batch if self.worker_count else self.dataset.get_batch
        while len(self._pending) < self.worker_count + EXTRA_PREFETCH_COUNT:
            self._pending.append(self._executor.submit(get_batch, self.next_step, self.rows))
            self.next_step += 1
        start_time = time.perf_counter()
        batch = self._pending.popleft().result()
        self.wait_seconds += time.perf_counter() - start_time
        return [torch.as_tensor(values) for values in batch]

    def wait_until_idle(self) -> None:
        """Wait until no other thread is reading the dataset, which is not thread-safe."""
        if not self.worker_count:
            wait(self._pending)


def _get_worker_count(trainer: Trainer) -> int:
    if (configured := trainer.config.data.workers) != "auto":
        return configured
    if trainer.device.type == "cpu":
        return 0
    local_process_count = int(os.environ.get("LOCAL_WORLD_SIZE", trainer.context.world_size))
    return max(0, min(MAX_WORKER_COUNT, (os.cpu_count() or 1) // local_process_count - 1))


def _start_worker(dataset_class: type[TrainingDataset[Any]], config: TrainConfig, warning_sender: Connection) -> None:
    global _worker_dataset
    initialize_worker(warning_sender, thread_count=1)
    _worker_dataset = dataset_class(config)


def _get_worker_batch(step: int, rows: range) -> list[np.ndarray]:
    # Tensors would be passed through /dev/shm, which is small in a container.
    return [tensor.numpy() for tensor in _worker_dataset.get_batch(step, rows)]

"""Starting the worker ranks on this machine, one for each device."""

import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import torch.distributed as dist

from guidegan_cli.errors import GuideganError, summarize_error
from guidegan_cli.training.distributed.context import DistributedContext, ProcessGroupError, join_process_group
from guidegan_cli.training.worker_setup import initialize_worker, open_warning_pipe

INTERFACE_VARIABLES = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")

type WorkerMain = Callable[[torch.device, DistributedContext], None]


@dataclass(frozen=True)
class _LocalRank:
    context: DistributedContext
    device: torch.device
    store_path: str
    thread_count: int

    @contextmanager
    def join(self) -> Iterator[None]:
        store = dist.FileStore(self.store_path, self.context.world_size)  # type: ignore[attr-defined]
        with _use_loopback_interface(), join_process_group(self.context, self.device, store):
            yield


@contextmanager
def spawn_worker_ranks(devices: Sequence[torch.device], worker_main: WorkerMain) -> Iterator[None]:
    """Run `worker_main` in a process for each device after the first. Within the block, this process is rank 0."""
    if len(devices) == 1:
        yield
        return
    with ExitStack() as stack:
        store_path = str(Path(stack.enter_context(TemporaryDirectory()), "store"))
        warning_sender = stack.enter_context(open_warning_pipe())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        thread_count = max(1, torch.get_num_threads() // len(devices))
        main_rank, *worker_ranks = (
            _LocalRank(DistributedContext(rank, len(devices)), device, store_path, thread_count)
            for rank, device in enumerate(devices)
        )
        receivers = [stack.enter_context(_start_worker(rank, worker_main, warning_sender)) for rank in worker_ranks]
        try:
            for receiver in receivers:  # torch would wait half an hour for a process that died during its startup.
                receiver.recv_bytes()
        except EOFError as error:
            raise ProcessGroupError from error
        torch.set_num_threads(thread_count)
        try:
            with main_rank.join():
                yield
        except ProcessGroupError as error:
            for receiver in receivers:
                with suppress(EOFError):
                    if receiver.poll():
                        raise ProcessGroupError(receiver.recv_bytes().decode()) from error
            raise


@contextmanager
def _start_worker(rank: _LocalRank, worker_main: WorkerMain, warning_sender: Connection) -> Iterator[Connection]:
    """Yield the connection on which the worker reports that it has started, and later why it failed."""
    receiver, sender = Pipe(duplex=False)
    process = get_context("spawn").Process(target=_run_worker, args=(rank, worker_main, warning_sender, sender))
    with sender:
        process.start()
    try:
        yield receiver
    finally:
        process.kill()
        process.join()
        receiver.close()


def _run_worker(rank: _LocalRank, worker_main: WorkerMain, warning_sender: Connection, sender: Connection) -> None:
    initialize_worker(warning_sender, rank.thread_count)
    sender.send_bytes(b"started")
    with suppress(ProcessGroupError), rank.join():
        try:
            worker_main(rank.device, rank.context)
        except ProcessGroupError:
            pass  # Rank 0 reports it.
        except Exception as error:
            is_expected = isinstance(error, GuideganError)
            reason = str(error) if is_expected else f"{type(error).__name__}: {summarize_error(error)}."
            sender.send_bytes(f"Training process {rank.context.rank} failed: {reason}".encode(errors="replace"))


@contextmanager
def _use_loopback_interface() -> Iterator[None]:
    """Keep Gloo and NCCL from listening on the machine's network address."""
    previous = {name: os.environ[name] for name in INTERFACE_VARIABLES if name in os.environ}
    for loopback in {"lo", "lo0"} & {name for _, name in socket.if_nameindex()}:
        os.environ.update(dict.fromkeys(INTERFACE_VARIABLES, loopback))
    try:
        yield
    finally:
        for name in INTERFACE_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(previous)

"""The setup of every process that training starts: it forwards its warnings, and it exits with its parent."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, parent_process
from multiprocessing.connection import Connection
from threading import Thread

import torch

from guidegan_cli.allocator import keep_freed_memory
from guidegan_cli.data.cache import logger as data_logger
from guidegan_cli.training.signals import STOP_SIGNALS

_warning_senders: list[Connection] = []  # The one pipe that rank 0 and all its descendants share, while it is open.


class _ForwardingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _warning_senders[0].send_bytes(record.getMessage().encode(errors="replace"))


@contextmanager
def open_warning_pipe() -> Iterator[Connection]:
    """Yield the connection for `initialize_worker`. Rank 0 then logs each unreadable file once, for all processes."""
    if _warning_senders:
        yield _warning_senders[0]
        return
    receiver, sender = Pipe(duplex=False)
    logged_messages = set[str]()

    def is_first_occurrence(record: logging.LogRecord) -> bool:
        message_count = len(logged_messages)
        logged_messages.add(record.getMessage())
        return len(logged_messages) > message_count

    def log_received_warnings() -> None:
        with receiver, suppress(EOFError):
            while True:
                data_logger.warning("%s", receiver.recv_bytes().decode())

    data_logger.addFilter(is_first_occurrence)
    Thread(target=log_received_warnings, daemon=True).start()
    _warning_senders.append(sender)
    try:
        yield sender
    finally:
        _warning_senders.pop().close()
        data_logger.removeFilter(is_first_occurrence)


def initialize_worker(warning_sender: Connection, thread_count: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # Rank 0 saves first.
    _warning_senders.append(warning_sender)
    logging.getLogger("guidegan_cli").handlers = [logging.NullHandler()]
    data_logger.addHandler(_ForwardingHandler())
    torch.set_num_threads(thread_count)
    keep_freed_memory()
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = parent_process()
    assert parent
    parent.join()
    os._exit(1)

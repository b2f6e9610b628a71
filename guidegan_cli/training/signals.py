"""Stopping a run cleanly when the process is asked to end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stop_on_signal(reraise: bool = False) -> Iterator[Event]:
    """Yield an event that the first Ctrl-C, SIGTERM or SIGHUP sets. A second signal has its usual effect.

    With `reraise`, the first signal also has its usual effect once the block has ended.
    """
    stop, received = Event(), list[int]()
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS if current_thread() is main_thread()}
    handlers = {number: handler for number, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}

    def restore_handlers() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def request_stop(number: int, frame: object) -> None:
        received.append(number)
        stop.set()
        restore_handlers()

    for number in handlers:
        signal.signal(number, request_stop)
    try:
        yield stop
    finally:
        restore_handlers()
    if reraise and received:
        signal.raise_signal(received[0])

"""Turns the signals that ask a job to stop into `StoppedError`.

Left to Lightning, SIGTERM exits with status 0 or hangs under DDP, and Ctrl-C exits with 1.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dpcnn.errors import StoppedError

# submitit has SLURM send SIGUSR2 shortly before the time limit. Windows has no such signal.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGUSR2") if hasattr(signal, name)]


def raise_stopped(number: int, frame: Any) -> None:
    raise StoppedError(number)


def handle_with(handler: Callable[[int, Any], None]) -> None:
    _install(dict.fromkeys(STOP_SIGNALS, handler))


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Afterwards the handlers are as they were."""
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    handle_with(raise_stopped)
    try:
        yield
    finally:
        _install({number: handler for number, handler in before.items() if handler is not None})


def _install(handlers: dict[Any, Any]) -> None:
    if threading.current_thread() is threading.main_thread():  # no other thread may, and none gets signals
        for number, handler in handlers.items():
            signal.signal(number, handler)

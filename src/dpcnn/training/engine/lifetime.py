"""Makes a job's processes end together."""

import os
import signal
import threading
import time
from collections.abc import Callable

from dpcnn.console import is_main_process

SWEEP_PID = "DPCNN_SWEEP_PID"
_POLL_SECONDS = 0.2


def end_with_parent() -> None:
    """A further rank ends when the first does, and a sweep's job saves and stops when the sweep is killed."""
    if os.name != "posix":  # in a Windows venv the parent is a redirector, and its id never changes
        return
    if os.environ.get("LOCAL_RANK", "0") != "0":
        _when_orphaned(os.getppid(), lambda: os._exit(1))
    elif SWEEP_PID in os.environ:
        _when_orphaned(int(os.environ[SWEEP_PID]), lambda: os.kill(os.getpid(), signal.SIGTERM))


def _when_orphaned(parent: int, act: Callable[[], None]) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        act()

    threading.Thread(target=watch, daemon=True).start()


def wait_for_first_rank() -> None:
    """Holds back a further rank's exit. Lightning would kill the first, perhaps before it has said what is wrong."""
    if not is_main_process():
        time.sleep(20)

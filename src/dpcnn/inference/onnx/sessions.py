"""An exported file's onnxruntime sessions: one for each number of threads that it is run on."""

import os
from typing import Any
from weakref import WeakSet


class Sessions:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self._by_threads: dict[int, Any] = {}
        _ALL.add(self)

    def on(self, threads: int) -> Any:
        """The session whose every operation uses this many threads. It is built when it is first asked for."""
        import onnxruntime

        session = self._by_threads.get(threads)
        if session is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.add_session_config_entry("session.force_spinning_stop", "1")  # its threads sleep between calls
            options.log_severity_level = 3  # it warns that an optional input's default cannot be folded
            session = onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])
            self._by_threads[threads] = session
        return session

    def end_threads(self) -> None:
        """Drops the sessions that have threads of their own."""
        self._by_threads = {1: self._by_threads[1]} if 1 in self._by_threads else {}


_ALL: WeakSet[Sessions] = WeakSet()


def _end_all_threads() -> None:
    for sessions in list(_ALL):
        sessions.end_threads()


# A fork copies no thread, so a child that had such a session would wait for ever when it freed it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_all_threads)

"""Starts a job's process by forking the sweep's, which has imported the slow libraries and run none of them."""

import atexit
import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
from functools import cache
from importlib import import_module
from typing import BinaryIO

from hydra.core.global_hydra import GlobalHydra

# Only others' modules: ours may note which process imported them.
_SLOW_IMPORTS = ("pytorch_lightning", "torch._dynamo", "scipy.optimize", "sklearn.svm", "pyarrow.parquet", "wandb")
_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


@cache
def ready_to_fork() -> bool:
    """Imports the libraries, if a fork is safe. It is not where torch may have run: its threads and CUDA would hang."""
    if sys.platform != "linux" or "torch" in sys.modules:
        return False
    was_set = _ASK_NVML in os.environ
    os.environ.setdefault(_ASK_NVML, "1")  # so that a library that looks for GPUs does not start CUDA
    for name in _SLOW_IMPORTS:
        import_module(name)
    if not was_set:
        del os.environ[_ASK_NVML]
    gc.freeze()  # or each job's collector would walk, and so copy, all that memory
    return True


class ForkedProcess:
    """`python -m dpcnn ARGUMENTS`, with the part of `subprocess.Popen`'s interface that a sweep uses."""

    def __init__(self, arguments: list[str], environment: dict[str, str], log: BinaryIO | None) -> None:
        self._process = multiprocessing.get_context("fork").Process(target=_run, args=(arguments, environment, log))
        self._process.start()
        self.terminate = self._process.terminate
        self.kill = self._process.kill

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> int:
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired("dpcnn", timeout or 0)
        return self._process.exitcode


def _run(arguments: list[str], environment: dict[str, str], log: BinaryIO | None) -> None:
    atexit._clear()  # those are the sweep's to run: one removes a folder that W&B made as it was imported
    os.environ.update(environment)
    if log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    GlobalHydra.instance().clear()
    sys.argv[1:] = arguments
    try:
        runpy.run_module("dpcnn", run_name="__main__", alter_sys=True)  # Lightning starts further ranks from __main__
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them, and leave W&B's service and failed ranks running

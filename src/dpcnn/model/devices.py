"""Finds out whether a GPU really works. A driver may list one that the installed torch cannot drive."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dpcnn.errors import cause_of


def gpu_fault(index: int = 0) -> str | None:
    """Why one operation fails on this GPU, with what to install. None if it works."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns at length, and then raises
            torch.ones(1, device=f"cuda:{index}").add(1).item()
    except Exception as error:  # the kind depends on the driver and on the build
        return (
            f"torch {torch.__version__} cannot drive this GPU ({cause_of(error)}). For a V100, a GTX 10xx or a driver "
            "older than 580, install torch's cu126 wheel, as pytorch.org/get-started describes."
        )
    return None


@contextmanager
def gpus_hidden() -> Iterator[None]:
    """Hides the GPUs from a run on the CPU. Lightning would start CUDA just to save its random state."""
    # Asked through NVML, torch counts no GPU and leaves the driver alone, so a later run can still have one.
    hiding = {"CUDA_VISIBLE_DEVICES": "", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    before = {name: os.environ.get(name) for name in hiding}
    os.environ.update(hiding)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value

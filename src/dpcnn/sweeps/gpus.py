"""Which GPUs a sweep may use. Asks nvidia-smi, so that the sweep's own process never starts CUDA."""

import os
import shutil
import subprocess
from typing import Any


def free_gpus() -> list[str]:
    """Those in CUDA_VISIBLE_DEVICES if it is set. Else those with no compute process, or all if none is idle."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split() if gpu != "-1"]
    gpus, busy = _query("--query-gpu=uuid"), _query("--query-compute-apps=gpu_uuid")
    return [gpu for gpu in gpus if gpu not in busy] or gpus


def gpus_wanted(trainer: Any, available: int) -> int:
    """`trainer` is a job's config node. A job that names its GPUs, or asks for all, gets all."""
    if trainer.accelerator == "cpu":
        return 0
    return trainer.devices if isinstance(trainer.devices, int) and trainer.devices > 0 else available


def _query(question: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(["nvidia-smi", question, "--format=csv,noheader"], capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []

"""Which GPUs a sweep may use. Asks nvidia-smi, so that the sweep's own process never starts CUDA."""

import os
import shutil
import subprocess
from typing import Any


def free_gpus(at_least: int = 1) -> list[str]:
    """Those in CUDA_VISIBLE_DEVICES if it is set. Else those with no compute process, or all if too few are idle."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [gpu for gpu in os.environ["CUDA_VISIBLE_DEVICES"].replace(",", " ").split() if gpu != "-1"]
    gpus = _query("--query-gpu=uuid")
    busy = _query("--query-compute-apps=gpu_uuid")
    idle = [gpu for gpu in gpus if gpu not in busy]
    return idle if len(idle) >= max(1, at_least) else gpus


def gpus_wanted(trainer: Any) -> int:
    """How many a job needs. `trainer` is its config node. One that names its GPUs, or asks for all, gets all."""
    if trainer.accelerator == "cpu":
        return 0
    if isinstance(trainer.devices, int) and trainer.devices > 0:
        return trainer.devices
    return len(free_gpus(at_least=1 << 20))


def _query(question: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(["nvidia-smi", question, "--format=csv,noheader"], capture_output=True, text=True)
    return answer.stdout.split() if answer.returncode == 0 else []

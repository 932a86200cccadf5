"""How a network is computed on a device: in which precision, and whether by the Triton kernels."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import NamedTuple

import torch


class Compute(NamedTuple):
    dtype: torch.dtype = torch.float32  # of activations; weights are always float32
    fused: bool = False  # the Triton kernels, in place of plain torch

    def __str__(self) -> str:
        return f"{'Triton kernels' if self.fused else 'portable path'}, {str(self.dtype).removeprefix('torch.')}"


PORTABLE = Compute()


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device computes in bfloat16 natively. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def kernels_apply(device: torch.device) -> bool:
    """Whether the kernels are worth trying on this device. `kernels.trial` finds out whether they work."""
    if device.type != "cuda" or torch.version.hip or os.environ.get("DPCNN_KERNELS") == "0":
        return False
    return has_bfloat16(device) and find_spec("triton") is not None


def tokens_per_pass(device: torch.device) -> int:
    """How much text to score at once: what stays in a CPU's cache, or what keeps a GPU busy."""
    return 4096 if device.type == "cpu" else 131_072


class _WithoutTf32:
    """Stops cuDNN rounding float32 to 10 bits. The setting is the whole process's, so the last user restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._hosts_choice = torch.backends.cudnn.conv.fp32_precision  # type: ignore[attr-defined]
                torch.backends.cudnn.conv.fp32_precision = "ieee"  # type: ignore[attr-defined]
            self._users += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                torch.backends.cudnn.conv.fp32_precision = self._hosts_choice  # type: ignore[attr-defined]


_WITHOUT_TF32 = _WithoutTf32()


@contextmanager
def scoring_on(device: torch.device, compute: Compute) -> Iterator[None]:
    """Makes a GPU the current one, since Triton launches there, and keeps its float32 convolutions exact."""
    if device.type != "cuda":
        yield
        return
    with torch.cuda.device(device), nullcontext() if compute.fused else _WITHOUT_TF32:
        yield

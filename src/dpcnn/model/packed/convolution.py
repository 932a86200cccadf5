"""Convolution over a level's rows, in plain torch.

A convolution reads the gap on each side of a document as its zero padding, and leaves junk there. `relu` and `pool`
put the zeros back, so a convolution may follow either.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from dpcnn.model.kernels import cpu

_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def convolve(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[rows, in], [out, 3, in] → [rows, out]"""
    if _AVX2 and rows.is_cpu and rows.dtype == torch.float32 and rows.requires_grad and torch.is_grad_enabled():
        return cpu.Convolve.apply(rows, weight, bias)
    return cpu.as_image(F.conv2d, rows, weight, bias)


def relu(rows: Tensor, gaps: Tensor) -> Tensor:
    """ReLU, with zero in the gap rows."""
    activated = rows.relu()
    if torch.compiler.is_exporting():
        return activated.index_fill(0, gaps, 0)
    # Written unseen by autograd, which would copy the gradient. ReLU passes none back where its output is zero.
    activated.data.index_fill_(0, gaps, 0)
    return activated

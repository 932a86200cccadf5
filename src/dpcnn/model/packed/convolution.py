"""Convolution over a level's rows, in plain torch.

A convolution reads the gap on each side of a document as its zero padding, and leaves junk there. `relu` puts the
zeros back, so a convolution may follow it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from dpcnn.model.kernels import cpu, prepacked
from dpcnn.model.packed.layout import Layout

_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def convolve(layout: Layout, level: int, weight: Tensor, bias: Tensor | None, rows: Tensor) -> Tensor:
    """[out, 3, in], [out], [rows, in] → [rows, out]"""
    if torch.compiler.is_exporting():  # onnxruntime's matrix products beat its convolutions, in int8 by far
        windows = F.embedding(layout.neighbours(level), rows)
        return F.linear(windows.view(-1, 3 * weight.shape[2]), weight.flatten(1), bias)
    return convolve_rows(rows, weight, bias)


def convolve_rows(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same over all the rows, as if they were one document."""
    if weight.is_mkldnn:
        return cpu.as_image(prepacked.convolve, rows, weight, bias)
    if (_AVX2 or rows.dtype == torch.bfloat16) and rows.is_cpu and rows.requires_grad and torch.is_grad_enabled():
        return cpu.Convolve.apply(rows, weight, bias)
    return cpu.as_image(F.conv2d, rows, weight, bias)


def relu(layout: Layout, level: int, rows: Tensor) -> Tensor:
    """ReLU, with zero in the gap rows. It passes no gradient back where its output is zero."""
    return layout.clear_gaps(rows.relu(), level)

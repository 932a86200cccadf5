"""Convolution and pooling over a level's rows, in plain torch. These are the reference for the kernels."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dpcnn.model.compute import Compute
from dpcnn.model.packed.layout import Layout

_AVX2 = torch.backends.cpu.get_cpu_capability() == "AVX2"


def convolve(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """[rows, in], [out, 3, in] → [rows, out]"""
    if _AVX2 and rows.is_cpu and rows.dtype == torch.float32 and rows.requires_grad and torch.is_grad_enabled():
        return _Convolve.apply(rows, weight, bias)
    return _as_image(F.conv2d, rows, weight, bias)


def _as_image(convolution: Callable[..., Tensor], rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Read as channels-last images, neither the rows nor the weight need copying."""
    image, kernel = rows[None, None].permute(0, 3, 1, 2), weight[:, None].permute(0, 3, 1, 2)
    output = convolution(image, kernel, bias, padding=(0, 1))
    return output.permute(0, 2, 3, 1).view(-1, output.shape[1])


class _Convolve(torch.autograd.Function):
    """Takes the weight's gradient as matrix products. Under AVX2, oneDNN's own is several times slower."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _as_image(F.conv2d, rows, weight, bias).detach()  # not a view, so that `clear_gaps_` may write to it

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        (rows, weight), (_, for_weight, for_bias) = ctx.saved_tensors, ctx.needs_input_grad
        taps = [(gradient[1:], rows[:-1]), (gradient, rows), (gradient[:-1], rows[1:])]
        return (
            _as_image(F.conv_transpose2d, gradient.contiguous(), weight, None),
            torch.stack([above.T @ below for above, below in taps], 1) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


def clear_gaps_(rows: Tensor, gaps: Tensor) -> Tensor:
    """Zeroes the gap rows unseen by autograd, which would copy the gradient. A ReLU must follow, to stop it there."""
    if torch.compiler.is_exporting():  # ONNX cannot write into a view
        return rows.contiguous().index_fill(0, gaps, 0)
    with torch.no_grad():
        rows.index_fill_(0, gaps, 0)
    return rows


def pool(rows: Tensor, layout: Layout, level: int) -> Tensor:
    """Max-pools the level below into `level`, with size 3 and stride 2. Gap rows come out zero."""
    windows, gaps = layout.trim(layout.pooling_windows[level - 1], level), layout.gaps[level]
    if rows.requires_grad:
        return _Pool.apply(rows, windows, gaps)
    return F.embedding(windows, rows).amax(0).index_fill_(0, gaps, 0)


class _Pool(torch.autograd.Function):
    """The same, with a backward several times as fast as autograd's."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, windows: Tensor, gaps: Tensor) -> Tensor:
        left, centre, right = F.embedding(windows, rows)
        side = torch.maximum(left, right)
        pooled = torch.maximum(side, centre).index_fill_(0, gaps, 0)
        ctx.save_for_backward(side.sub_(centre), right.sub_(left), windows)
        ctx.shape = rows.shape
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        side_lead, right_lead, (left, centre, right) = ctx.saved_tensors
        to_side = torch.ops.aten.threshold_backward(gradient, side_lead, 0)  # the gradient where the lead is positive
        to_right = torch.ops.aten.threshold_backward(to_side, right_lead, 0)
        below = gradient.new_zeros(ctx.shape).index_add_(0, centre, gradient - to_side)
        below.index_add_(0, right, to_right).index_add_(0, left, to_side.sub_(to_right))
        below[0].zero_()  # where gaps and spare rows pool from
        return below, None, None


def document_maxima(rows: Tensor, layout: Layout, compute: Compute) -> Tensor:
    """[rows of the last level, channels] → [documents, channels] in float32"""
    if compute.fused:
        from dpcnn.model.kernels.maxima import FusedMaxima

        return FusedMaxima.apply(rows, layout.gaps[-1])
    owner = layout.trim(torch.where(layout.live[-1], layout.owner[-1], layout.documents), -1)[:, None]
    maxima = torch.full((layout.documents + 1, rows.shape[1]), -torch.inf, device=rows.device)
    return maxima.scatter_reduce(0, owner.expand_as(rows), rows.float(), "amax")[:-1]

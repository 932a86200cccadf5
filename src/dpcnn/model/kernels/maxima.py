"""Each document's maximum over its rows."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS = 16
_COLUMNS = 32


@triton.jit(do_not_specialize_on_alignment=["gaps"])
def _maxima(  # type: ignore[no-untyped-def]
    rows, gaps, maxima, winners, CHANNELS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    document = tl.program_id(0)
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    first = tl.load(gaps + document) + 1
    end = tl.load(gaps + document + 1)
    best = tl.full((COLUMNS,), float("-inf"), tl.float32)
    winner = tl.zeros((COLUMNS,), tl.int64) + first
    start = first
    while start < end:
        row = (start + tl.arange(0, ROWS))[:, None]
        values = tl.load(rows + row * CHANNELS + column[None, :], row < end, float("-inf")).to(tl.float32)
        # A maximum would pass over NaN, and hide a run that has diverged.
        top, place = tl.max(tl.where(values == values, values, float("inf")), 0, return_indices=True)
        winner = tl.where(top > best, start + place, winner)
        best = tl.maximum(top, best)
        start += ROWS
    tl.store(maxima + document * CHANNELS + column, best)
    tl.store(winners + document * CHANNELS + column, winner)


class FusedMaxima(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, gaps: Tensor) -> Tensor:
        documents = len(gaps) - 1
        channels = rows.shape[1]
        maxima = rows.new_empty(documents, channels, dtype=torch.float32)
        winners = torch.empty_like(maxima, dtype=torch.int64)
        _maxima[documents, channels // _COLUMNS](rows, gaps, maxima, winners, channels, _ROWS, _COLUMNS)
        ctx.save_for_backward(winners)
        ctx.rows_shape = rows.shape
        ctx.rows_dtype = rows.dtype
        return maxima

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        rows_gradient = gradient.new_zeros(ctx.rows_shape, dtype=ctx.rows_dtype)
        return rows_gradient.scatter_(0, ctx.saved_tensors[0], gradient.to(ctx.rows_dtype)), None

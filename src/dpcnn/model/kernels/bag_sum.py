"""The sum over each bag's distinct ids, and its gradient."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS = 8
_MOST_COLUMNS = 256


@triton.jit(do_not_specialize=["count"])
def _bag_sum(  # type: ignore[no-untyped-def]
    table,  # [ids, WIDTH]
    bags,  # [count, SIZE]
    sums,  # [count, WIDTH]
    count,
    WIDTH: tl.constexpr,
    SIZE: tl.constexpr,
    SLOTS: tl.constexpr,  # SIZE, up to a power of two
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    BACKWARD: tl.constexpr,  # then `sums` is a gradient, to be added into `table`
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    slots = tl.arange(0, SLOTS)[None, :]
    inside = (row < count)[:, None] & (column < WIDTH)
    bag = tl.load(bags + row[:, None] * SIZE + slots, (row < count)[:, None] & (slots < SIZE), 0)

    at = sums + row[:, None] * WIDTH + column
    total = tl.load(at, inside, 0.0) if BACKWARD else tl.zeros((ROWS, COLUMNS), tl.float32)
    for slot in range(SIZE):
        word = tl.load(bags + row * SIZE + slot, row < count, 0)[:, None]
        repeats = tl.sum(((bag == word) & (slots < slot)).to(tl.int32), 1)[:, None]
        counts = inside & (word > 0) & (repeats == 0)
        cell = table + word.to(tl.int64) * WIDTH + column
        if BACKWARD:
            tl.atomic_add(cell, total, counts, sem="relaxed")
        else:
            total += tl.load(cell, counts, 0.0)
    if not BACKWARD:
        tl.store(at, total, inside)


def _launch(table: Tensor, bags: Tensor, sums: Tensor, backward: bool) -> None:
    count, size = bags.shape
    width = table.shape[1]
    columns = min(triton.next_power_of_2(width), _MOST_COLUMNS)
    grid = (triton.cdiv(count, _ROWS), triton.cdiv(width, columns))
    _bag_sum[grid](table, bags, sums, count, width, size, triton.next_power_of_2(size), _ROWS, columns, backward)


class FusedBagSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, bags: Tensor) -> Tensor:
        sums = table.new_empty(len(bags), table.shape[1])
        _launch(table, bags, sums, backward=False)
        ctx.save_for_backward(bags)
        ctx.table_shape = table.shape
        return sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        table_gradient = gradient.new_zeros(ctx.table_shape)
        _launch(table_gradient, ctx.saved_tensors[0], gradient.contiguous(), backward=True)
        return table_gradient, None

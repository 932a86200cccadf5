"""Max-pooling of size 3 and stride 2 from one level to the next, and its gradient."""

import triton
import triton.language as tl
from torch import Tensor

from dpcnn.model.kernels.convolution import tile_of

_ROWS = 8
_LEFT, _CENTRE, _RIGHT = (tl.constexpr(side) for side in range(3))


@triton.jit(do_not_specialize=["count"], do_not_specialize_on_alignment=["centres", "live_below"])
def _pool(  # type: ignore[no-untyped-def]
    below,
    pooled,
    activated,  # relu(pooled)
    sides,  # which of the three rows won
    centres,  # 0 where the pooled row is not live
    live_below,
    count,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    centre = tl.load(centres + row, row < count, 0)
    here = centre > 0
    source = below + centre * CHANNELS + column
    middle = tl.load(source, here, 0.0).to(tl.float32)
    left = tl.load(source - CHANNELS, tl.load(live_below + centre - 1, here, 0) != 0, float("-inf")).to(tl.float32)
    right = tl.load(source + CHANNELS, tl.load(live_below + centre + 1, here, 0) != 0, float("-inf")).to(tl.float32)

    side = tl.where(tl.maximum(left, right) > middle, tl.where(right > left, _RIGHT, _LEFT), _CENTRE)
    best = tl.where(side == _LEFT, left, tl.where(side == _RIGHT, right, middle))
    at = row * CHANNELS + column
    tl.store(pooled + at, best, here)
    tl.store(activated + at, tl.maximum(best, 0.0), here)
    tl.store(sides + at, side.to(tl.int8), here)


@triton.jit(do_not_specialize=["count"], do_not_specialize_on_alignment=["centres", "live_below"])
def _unpool(  # type: ignore[no-untyped-def]
    gradient,
    below,
    sides,
    centres,
    live_below,
    count,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    # Each pooled row writes its centre and the row to the right, which it shares with the next pooled row.
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    centre = tl.load(centres + row, row < count, 0)
    here = centre > 0
    at = row * CHANNELS + column
    has_next = tl.load(centres + row + 1, here, 0) > 0
    own = tl.load(gradient + at, here, 0.0).to(tl.float32)
    own_side = tl.load(sides + at, here, 0)
    later = tl.load(gradient + at + CHANNELS, has_next, 0.0).to(tl.float32)
    later_side = tl.load(sides + at + CHANNELS, has_next, 0)

    target = below + centre * CHANNELS + column
    tl.store(target, tl.where(own_side == _CENTRE, own, 0.0), here)
    shared = tl.where(own_side == _RIGHT, own, 0.0) + tl.where(later_side == _LEFT, later, 0.0)
    tl.store(target + CHANNELS, shared, tl.load(live_below + centre + 1, here, 0) != 0)


def _launch(kernel: triton.JITFunction, level: Tensor, *tensors: Tensor) -> None:
    count, channels = level.shape
    columns = tile_of(channels, 256)
    kernel[triton.cdiv(count, _ROWS), channels // columns](*tensors, count, channels, _ROWS, columns)


def pool(below: Tensor, pooled: Tensor, activated: Tensor, sides: Tensor, centres: Tensor, live_below: Tensor) -> None:
    _launch(_pool, pooled, below, pooled, activated, sides, centres, live_below)


def unpool(gradient: Tensor, below: Tensor, sides: Tensor, centres: Tensor, live_below: Tensor) -> None:
    _launch(_unpool, gradient, gradient, below, sides, centres, live_below)

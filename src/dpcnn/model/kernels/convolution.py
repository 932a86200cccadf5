"""A width-3 convolution over a level's rows as three shifted matrix products, and its gradients.

Only live rows are read or written, so the buffers need no zeroing, and a block with none returns at once. That is how
one CUDA graph serves batches of any length.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS_PER_SUM = 1024  # that one program adds into a weight's gradient


@triton.jit
def _dot(left, right, total):  # type: ignore[no-untyped-def]
    # Plain tf32 keeps only 10 bits of a float32. The option has no effect on bfloat16.
    return tl.dot(left, right, total, input_precision="tf32x3")


@triton.jit(do_not_specialize=["count"], do_not_specialize_on_alignment=["live"])
def _convolve(  # type: ignore[no-untyped-def]
    inputs,  # [count, CHANNELS]
    weight,  # [out, 3, in]
    outputs,
    live,
    count,
    bias,  # this and the next two may be None
    gate,  # the output is zero wherever this is not positive
    shortcut,
    CHANNELS: tl.constexpr,
    RELU: tl.constexpr,
    TRANSPOSED: tl.constexpr,  # gives the inputs' gradient from the outputs'
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
    DEPTH: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    here = tl.load(live + row, row < count, 0) != 0
    if tl.max(here.to(tl.int32)) > 0:
        # Bit t says whether tap t reads a live row. A live row always has a row on each side.
        taps = tl.load(live + row - 1, here, 0).to(tl.int32) + 2 * here.to(tl.int32)
        taps += 4 * tl.load(live + row + 1, here, 0).to(tl.int32)
        column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
        for step in range(3 * CHANNELS // DEPTH):
            tap = step // (CHANNELS // DEPTH)
            channel = step % (CHANNELS // DEPTH) * DEPTH + tl.arange(0, DEPTH)
            readable = ((taps >> tap) & 1)[:, None] != 0
            values = tl.load(inputs + (row[:, None] + tap - 1) * CHANNELS + channel[None, :], readable, 0.0)
            if TRANSPOSED:
                weights = tl.load(weight + (channel[:, None] * 3 + 2 - tap) * CHANNELS + column)
            else:
                weights = tl.load(weight + (column * 3 + tap) * CHANNELS + channel[:, None])
            total = _dot(values, weights, total)

        at = row[:, None] * CHANNELS + column
        if bias is not None:
            total += tl.load(bias + column)
        if RELU:
            total = tl.maximum(total, 0.0)
        if gate is not None:
            total = tl.where(tl.load(gate + at, here[:, None], 0.0) > 0, total, 0.0)
        if shortcut is not None:
            total += tl.load(shortcut + at, here[:, None], 0.0)
        tl.store(outputs + at, total, here[:, None])


@triton.jit(do_not_specialize=["count"])
def _weight_gradients(  # type: ignore[no-untyped-def]
    inputs,  # every convolution's rows, one after another
    gradients,  # of their outputs, laid out alike
    starts,  # [convolutions] where each begins
    live,  # [levels, count]
    count,
    weight_gradient,
    CHANNELS: tl.constexpr,
    SPAN: tl.constexpr,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
):
    layer = tl.program_id(2)
    tiles = CHANNELS // TILE
    tap = tl.program_id(1) // (tiles * tiles)
    tile = tl.program_id(1) % (tiles * tiles)
    live += (layer // 2).to(tl.int64) * count
    first = tl.program_id(0) * SPAN
    pair = first + tl.arange(0, 2)  # gaps stand alone, so two dead rows mean that the level has ended
    if tl.max(tl.load(live + pair, pair < count, 0).to(tl.int32)) > 0:
        out = tile // tiles * TILE + tl.arange(0, TILE)
        column = tile % tiles * TILE + tl.arange(0, TILE)[None, :]
        start = tl.load(starts + layer)
        total = tl.zeros((TILE, TILE), tl.float32)
        for step in range(SPAN // DEPTH):
            row = first + step * DEPTH + tl.arange(0, DEPTH)
            here = tl.load(live + row, row < count, 0) != 0
            readable = tl.load(live + row + tap - 1, here, 0) != 0
            gradient = tl.load(gradients + (start + row[None, :]) * CHANNELS + out[:, None], here[None, :], 0.0)
            values = tl.load(inputs + (start + row[:, None] + tap - 1) * CHANNELS + column, readable[:, None], 0.0)
            total = _dot(gradient, values, total)
        cell = ((layer * CHANNELS + out[:, None]) * 3 + tap) * CHANNELS + column
        tl.atomic_add(weight_gradient + cell, total, sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def _bias_gradients(  # type: ignore[no-untyped-def]
    gradients, starts, live, count, bias_gradient, CHANNELS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    layer = tl.program_id(2)
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    here = tl.load(live + (layer // 2).to(tl.int64) * count + row, row < count, 0) != 0
    if tl.max(here.to(tl.int32)) > 0:
        column = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
        at = (tl.load(starts + layer) + row[:, None]) * CHANNELS + column[None, :]
        total = tl.sum(tl.load(gradients + at, here[:, None], 0.0).to(tl.float32), 0)
        tl.atomic_add(bias_gradient + layer * CHANNELS + column, total, sem="relaxed")


def tile_of(channels: int, most: int) -> int:
    """The largest power of two that divides `channels`, up to `most`."""
    return min(channels & -channels, most)


def _blocks(rows: Tensor) -> tuple[int, int, int, int, int]:
    """Rows, columns, depth, warps and stages: smaller blocks for a shorter level, to keep the GPU full.

    All fit the 99 KB of shared memory that the smaller Ampere and Ada GPUs have.
    """
    if rows.dtype == torch.float32:
        return 64, 64, 32, 4, 2
    if len(rows) > 7000:
        return 128, 128, 64, 8, 3
    if len(rows) > 3000:
        return 64, 128, 64, 4, 4
    return (64, 64, 128, 4, 3) if len(rows) > 1000 else (64, 32, 128, 4, 4)


def convolve(
    inputs: Tensor,
    weight: Tensor,
    outputs: Tensor,
    live: Tensor,
    *,
    bias: Tensor | None = None,
    gate: Tensor | None = None,
    shortcut: Tensor | None = None,
    relu: bool = False,
    transposed: bool = False,
) -> Tensor:
    """Fills the live rows of `outputs` with gate(relu(convolution + bias)) + shortcut."""
    count, channels = inputs.shape
    rows, columns, depth, warps, stages = _blocks(inputs)
    columns = tile_of(channels, columns)
    depth = tile_of(channels, depth)
    _convolve[triton.cdiv(count, rows), channels // columns](
        *(inputs, weight, outputs, live, count, bias, gate, shortcut),
        *(channels, relu, transposed, rows, columns, depth),
        num_warps=warps,
        num_stages=stages,
    )
    return outputs


def parameter_gradients(inputs: Tensor, gradients: Tensor, starts: Tensor, live: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of all the convolutions' weights and biases, in float32. One launch each keeps the GPU full."""
    layers = len(starts)
    count = live.shape[1]
    channels = inputs.shape[1]
    weight = inputs.new_zeros(layers, channels, 3, channels, dtype=torch.float32)
    bias = weight.new_zeros(layers, channels)
    most_tile, depth, warps = (64, 32, 4) if inputs.dtype == torch.float32 else (128, 64, 8)
    tile = tile_of(channels, most_tile)
    span = min(_ROWS_PER_SUM, max(depth, triton.next_power_of_2(count)))
    _weight_gradients[triton.cdiv(count, span), 3 * (channels // tile) ** 2, layers](
        inputs, gradients, starts, live, count, weight, channels, span, tile, depth, num_warps=warps, num_stages=3
    )
    _bias_gradients[triton.cdiv(count, 128), channels // tile, layers](
        gradients, starts, live, count, bias, channels, 128, tile, num_warps=8
    )
    return weight, bias

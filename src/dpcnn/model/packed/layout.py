"""Where each position of a packed batch lies at each level of the pyramid.

A level is one matrix with a row for each position and a gap row on each side of every document:

    gap  a0 a1 a2  gap  b0  gap  (spare rows)

Gap rows are zero, so one convolution over the whole matrix sees zeros beyond each document. Spare rows reach no
result. In a static layout no shape depends on a tensor's values, as the kernels, a CUDA graph and ONNX need.

An exported convolution gathers each row's neighbours, so there the first gap serves for all, and saves their rows:

    gap  a0 a1 a2  b0  (spare rows)
"""

from functools import cached_property, lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def _rounded_up(rows: int) -> int:
    """A slightly larger number of rows, since oneDNN compiles a convolution for each shape that it meets."""
    if rows > 256:
        return rows + -rows % 64
    if rows > 80:
        return rows + -rows % 8
    return rows


class Layout:
    def __init__(self, lengths: Tensor, levels: int, capacity: int, static: bool) -> None:
        """`lengths` [documents] are each at least 1, and sum to at most `capacity`."""
        device = lengths.device
        self.static = static
        self.documents = lengths.shape[0]
        self.has_gaps = not torch.compiler.is_exporting()
        self._capacity = capacity
        self._strides = 2 ** torch.arange(levels, device=device)[:, None]
        spans = (lengths - 1) // self._strides + (2 if self.has_gaps else 1)  # ⌈length / stride⌉ and the gap
        self.gaps = F.pad(spans.cumsum(1), (1, 0))  # [levels, documents + 1] the row before each document
        if static:
            self.rows: list[int] = [self._most_rows(2**level) for level in range(levels)]
        else:
            self.rows = [_rounded_up(rows) for rows in (self.gaps[:, -1] + 1).tolist()]

        # The rest are [levels, rows of level 0]. A gap is owned by the document after it.
        self._row = torch.arange(self.rows[0], device=device)
        firsts = self.gaps[:, 1:] if self.has_gaps else self.gaps[:, 1:] + 1
        is_first = torch.zeros(levels, self.rows[0], dtype=torch.int64, device=device).scatter_(1, firsts, 1)
        self.owner = is_first.cumsum(1)
        self._position = self._row - self.gaps.gather(1, self.owner) - 1
        self.live = (self._position >= 0) & (self.owner < self.documents)
        self._windows: dict[int, Tensor] = {}

    def _most_rows(self, stride: Any) -> Any:
        """Enough rows for any batch of this capacity, with a dead one at each end. `stride` is a number or a tensor."""
        between = self.documents - 1 if self.has_gaps else 0
        return (self._capacity - self.documents) // stride + (self.documents + between + 2)

    def rows_on_device(self) -> Tensor:
        """`rows` of a static layout, computed again because a CUDA graph cannot copy a list from the host."""
        return self._most_rows(self._strides[:, 0])

    def trim(self, values: Tensor, level: int) -> Tensor:
        """[rows of level 0, ...] → [rows of `level`, ...]. After a slice, torch 2.11 would export an unknown length."""
        return values.narrow(0, 0, self.rows[level])

    def spread(self, ids: Tensor) -> Tensor:
        """[tokens] → [rows of level 0], with the unknown word in gaps and spare rows."""
        return F.pad(ids, (1, 0)).index_select(0, self._token_of_row)

    def windows(self, size: int) -> Tensor:
        """[rows of level 0, size] The rows of the region centred on each row; a gap where it leaves the document."""
        if size not in self._windows:
            steps = torch.arange(-(size // 2), size // 2 + 1, device=self._row.device)
            rows = (self._row[:, None] + steps).clamp(min=0).minimum(self._row[-1:])
            self._windows[size] = rows * (self.owner[0][rows] == self.owner[0][:, None])
        return self._windows[size]

    def neighbours(self, level: int) -> Tensor:
        """[rows, 3] Each row with the one on each side; the first gap where that is not in its document."""
        return self.trim(self._neighbours[level], level)

    def clear_gaps(self, rows: Tensor, level: int) -> Tensor:
        """Zeroes the gap rows in place, unseen by autograd. The caller sees to their gradient."""
        if torch.compiler.is_exporting():  # onnxruntime multiplies faster than it scatters
            return rows * self.trim(self.live.float()[..., None][level], level)
        rows.data.index_fill_(0, self._gaps_by_level[level], 0)
        return rows

    @cached_property
    def centres(self) -> Tensor:
        """[levels - 1, rows] For each row of the next level, the row of this one that it pools around; else 0."""
        return (self.gaps[:-1].gather(1, self.owner[1:]) + 1 + 2 * self._position[1:]) * self.live[1:]

    @cached_property
    def pooling_windows(self) -> list[list[Tensor]]:
        """For each level but the first: the left, centre and right rows below each row, or the centre for a gap."""
        centres = self.centres.narrow(1, 0, self.rows[1])
        left, right = (centres + step * has.gather(1, centres) for step, has in zip((-1, 1), self._sides, strict=True))
        levels = range(1, len(self.rows))
        return [[self.trim(side[level - 1], level) for side in (left, centres, right)] for level in levels]

    @cached_property
    def pooling_sources(self) -> list[Tensor]:
        """For each level but the last: 2r for the centre of row r above, and 2r + 1 for the row to the right of that.

        A row that is not live gets 1, the right of the first gap, to which no gradient goes.
        """
        sources = 2 * (self.gaps[1:].gather(1, self.owner[:-1]) + 1) + self._position[:-1]
        sources.masked_fill_(~self.live[:-1], 1)
        return [self.trim(own, level) for level, own in enumerate(sources)]

    @cached_property
    def _sides(self) -> tuple[Tensor, Tensor]:
        """Whether each row has a live one of its own document before it, and after it."""
        has_before = self.live & (self._position > 0)
        return has_before, F.pad(has_before[:, 1:], (0, 1))

    @cached_property
    def _neighbours(self) -> Tensor:
        has_before, has_after = self._sides
        return torch.stack([(self._row - 1) * has_before, self._row * self.live, (self._row + 1) * has_after], 2)

    @cached_property
    def _token_of_row(self) -> Tensor:
        """Counted from 1, with 0 for a row that is not live."""
        return (self._row - self.owner[0] if self.has_gaps else self._row) * self.live[0]

    @cached_property
    def _gaps_by_level(self) -> tuple[Tensor, ...]:
        return self.gaps.unbind()


@lru_cache(256)
def layout_of_one(length: int, levels: int) -> Layout:
    """For one document on the CPU. Laying it out takes a fifth of the time to score it, and lengths recur."""
    return Layout(torch.tensor([length]), levels, length, static=False)

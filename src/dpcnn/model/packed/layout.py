"""Where each position of a packed batch lies at each level of the pyramid.

A level is one matrix with a row for each position and a gap row on each side of every document:

    gap  a0 a1 a2  gap  b0  gap  (spare rows)

Gap rows are zero, so one convolution over the whole matrix sees zeros beyond each document. Spare rows reach no
result. In a static layout no shape depends on a tensor's values, as the kernels, a CUDA graph and ONNX need.
"""

from functools import cached_property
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
        self.documents = lengths.shape[0]
        self._capacity = capacity
        self._strides = 2 ** torch.arange(levels, device=device)[:, None]
        spans = (lengths - 1) // self._strides + 2  # ⌈length / stride⌉ and the gap
        self.gaps = F.pad(spans.cumsum(1), (1, 0))  # [levels, documents + 1]
        if static:
            self.rows: list[int] = [self._most_rows(2**level) for level in range(levels)]
        else:
            self.rows = [_rounded_up(rows) for rows in (self.gaps[:, -1] + 1).tolist()]

        # The rest are [levels, rows of level 0]. A gap is owned by the document after it.
        self._row = torch.arange(self.rows[0], device=device)
        is_gap = torch.zeros(levels, self.rows[0], dtype=torch.int64, device=device).scatter_(1, self.gaps[:, 1:], 1)
        self.owner = is_gap.cumsum(1)
        self._position = self._row - self.gaps.gather(1, self.owner) - 1
        self.live = (self._position >= 0) & (self.owner < self.documents)
        self._windows: dict[int, Tensor] = {}

    def _most_rows(self, stride: Any) -> Any:
        """Enough rows for any batch of this capacity. `stride` is a number or a tensor."""
        return (self._capacity - self.documents) // stride + 2 * self.documents + 1

    def rows_on_device(self) -> Tensor:
        """`rows` of a static layout, computed again because a CUDA graph cannot copy a list from the host."""
        return self._most_rows(self._strides[:, 0])

    @cached_property
    def centres(self) -> Tensor:
        """[levels - 1, rows] For each row of the next level, the row of this one that it pools around; else 0."""
        return (self.gaps[:-1].gather(1, self.owner[1:]) + 1 + 2 * self._position[1:]) * self.live[1:]

    def trim(self, values: Tensor, level: int) -> Tensor:
        """[..., rows of level 0] → [..., rows of `level`]. After a slice, torch 2.11 would export an unknown length."""
        return values.narrow(-1, 0, self.rows[level])

    def spread(self, ids: Tensor) -> Tensor:
        """[tokens] → [rows of level 0], with the unknown word in gaps and spare rows."""
        return F.pad(ids, (1, 0))[(self._row - self.owner[0]) * self.live[0]]

    def windows(self, size: int) -> Tensor:
        """[rows of level 0, size] The rows of the region centred on each row; a gap where it leaves the document."""
        if size not in self._windows:
            steps = torch.arange(-(size // 2), size // 2 + 1, device=self._row.device)
            rows = (self._row[:, None] + steps).clamp(min=0).minimum(self._row[-1:])
            self._windows[size] = rows * (self.owner[0][rows] == self.owner[0][:, None])
        return self._windows[size]

    @cached_property
    def pooling_windows(self) -> Tensor:
        """[levels - 1, 3, rows of level 1] Each centre with its left and right rows; itself where one is missing."""
        centres = self.trim(self.centres, 1)
        live = self.live[:-1]
        left = centres - live.gather(1, (centres - 1).clamp(min=0)).long()
        right = centres + live.gather(1, centres + 1).long() * (centres > 0)  # a gap pools from row 0 alone
        return torch.stack([left, centres, right], 1)

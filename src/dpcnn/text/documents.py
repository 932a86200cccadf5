"""Packed documents: word ids end to end, with no padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Documents:
    ids: np.ndarray  # [tokens] int32, possibly memory-mapped
    lengths: np.ndarray  # [documents] int64

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], self.lengths.cumsum()])

    def take(self, indices: np.ndarray) -> "Documents":
        lengths = self.lengths[indices]
        shifts = self.offsets[indices] - (lengths.cumsum() - lengths)
        positions = np.repeat(shifts, lengths)
        positions += np.arange(len(positions))
        return Documents(self.ids.take(positions), lengths)

    def groups(self, indices: np.ndarray, tokens: int) -> list[np.ndarray]:
        """Cuts `indices` into runs of documents that hold about `tokens` tokens each."""
        ends = self.lengths[indices].cumsum()
        return np.split(indices, np.flatnonzero(np.diff((ends - 1) // tokens)) + 1) if len(indices) else []

    def chunks(self, indices: np.ndarray | None = None, tokens: int = 1 << 22) -> Iterator["Documents"]:
        """The chosen documents, or all, a bounded number of tokens at a time."""
        for group in self.groups(np.arange(len(self)) if indices is None else indices, tokens):
            yield self.take(group)

    def sum_each(self, values: np.ndarray) -> np.ndarray:
        """[tokens] → [documents]"""
        return np.add.reduceat(values, self.offsets[:-1])

"""Splits a batch that is too large for one pass, so that memory does not follow the longest text."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint


def most_tokens(device: torch.device) -> int:
    """The most tokens in one pass. A split costs training a second forward pass, so usual batches stay whole."""
    if device.type == "cuda":
        return 1 << 18
    return 80_000 if torch.is_grad_enabled() else 1 << 14


def recomputed(function: Callable[..., Tensor], *arguments: Any) -> Tensor:
    """Calls `function` without keeping its activations. The backward pass computes them again."""
    if torch.is_grad_enabled():
        return checkpoint(function, *arguments, use_reentrant=False)
    return function(*arguments)


def split_batch(ids: Tensor, lengths: Tensor, limit: int) -> Iterator[tuple[Tensor, Tensor]]:
    """The ids and lengths of runs of whole documents, each within `limit` tokens or else one document."""
    first = start = end = 0
    for document, length in enumerate(lengths.tolist()):
        if document > first and end + length - start > limit:
            yield ids[start:end], lengths[first:document]
            first = document
            start = end
        end += length
    yield ids[start:end], lengths[first:]


class Window(NamedTuple):
    tokens: slice  # of the document
    own_rows: slice  # of the window's last level: those that its cut edges do not reach


def windows(length: int, limit: int, stride: int, reach: int) -> Iterator[Window]:
    """Overlapping windows whose own rows together are the whole document's last level.

    A row of that level stands for `stride` tokens, and sees `reach` tokens to each side.
    """
    margin = reach + -reach % stride
    step = max(limit - limit % stride, 4 * margin, stride)
    for own_start in range(0, length, step):
        start = max(0, own_start - margin)
        own_end = min(own_start + step, length)
        first_row = 1 + (own_start - start) // stride  # row 0 is a gap
        last_row = 1 + (own_end - 1 - start) // stride
        yield Window(slice(start, min(own_end + margin, length)), slice(first_row, last_row + 1))

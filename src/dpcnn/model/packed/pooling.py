"""Max-pooling over a level's rows: down to the next level, and over each whole document."""

import torch
from torch import Tensor

from dpcnn.model.compute import Compute
from dpcnn.model.kernels import cpu
from dpcnn.model.packed.layout import Layout


def pool(rows: Tensor, layout: Layout, level: int) -> Tensor:
    """Max-pools the level below into `level`, with size 3 and stride 2. Gap rows come out as junk."""
    windows = layout.pooling_windows[level - 1]
    if rows.requires_grad:
        return cpu.Pool.apply(rows, windows, layout.pooling_sources[level - 1])
    left, centre, right = (torch.embedding(rows, own) for own in windows)
    return left.maximum(centre).maximum(right)


def document_maxima(rows: Tensor, layout: Layout, compute: Compute) -> Tensor:
    """[rows of the last level, channels] → [documents, channels] in float32"""
    if compute.fused:
        from dpcnn.model.kernels.maxima import FusedMaxima

        return FusedMaxima.apply(rows, layout.gaps[-1])
    if not layout.static and layout.documents == 1:
        return rows[1 : layout.gaps[-1, 1]].float().amax(0, keepdim=True)
    # Rows that are not live go to one more document, which is then dropped.
    owner = layout.trim(torch.where(layout.live[-1], layout.owner[-1], layout.documents), -1)[:, None]
    maxima = torch.full((layout.documents + 1, rows.shape[1]), -torch.inf, device=rows.device)
    return maxima.scatter_reduce(0, owner.expand_as(rows), rows.float(), "amax")[:-1]

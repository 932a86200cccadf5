"""The region embedding, e = W x + Σ W_u z_u + b, where x is a region's words and z_u are the frozen inputs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs, word_bags
from dpcnn.model.packed.bags import bag_sum
from dpcnn.model.packed.layout import Layout


class RegionEmbedding(nn.Module):
    def __init__(self, architecture: Architecture, frozen_width: int) -> None:
        super().__init__()
        channels = architecture.channels
        self.words = architecture.vocabulary_size
        self.sizes = architecture.region_sizes
        self.sequential = architecture.region_input == "sequential"
        # One table for each size, or for each position of each size, all stacked under a zero row.
        tables = sum(self.sizes) if self.sequential else len(self.sizes)
        self.table = nn.Parameter(torch.zeros(1 + tables * self.words, channels))
        self.projection = nn.Parameter(torch.zeros(channels, frozen_width)) if frozen_width else None
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, ids: Tensor, layout: Layout, frozen: FrozenInputs, compute: Compute) -> Tensor:
        """[rows] → [rows, channels]. Gap rows may hold junk."""
        embedded = (bag_sum(self.table, self._bags(ids, layout), compute) + self.bias).to(compute.dtype)
        if self.projection is not None:
            embedded = embedded + F.linear(frozen(ids, layout, compute), self.projection.to(compute.dtype))
        if compute.fused or not embedded.requires_grad:
            return embedded
        return embedded.index_fill(0, layout.gaps[0], 0)  # so that no gradient comes back from the gaps

    def _bags(self, ids: Tensor, layout: Layout) -> Tensor:
        bags = [word_bags(ids, layout.windows(size), self.words) for size in self.sizes]
        if self.sequential:
            bags = [column for bag in bags for column in bag.split(1, dim=1)]
        if len(bags) == 1:
            return bags[0]
        return torch.cat([(bag + table * self.words) * (bag > 0) for table, bag in enumerate(bags)], 1)

"""The variant that Kaggle's toxic-comment task made popular. It is a different network from the paper's.

- Word vectors with spatial dropout, in place of the region embedding.
- Each convolution is followed by BatchNorm and PReLU, and the head has a hidden layer.
- Unlike the original, it takes any length, has one PReLU slope a channel, and normalises over real tokens only.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs, word_bags
from dpcnn.model.network import PackedNetwork
from dpcnn.model.packed.bags import bag_sum
from dpcnn.model.packed.convolution import convolve
from dpcnn.model.packed.layout import Layout
from dpcnn.model.packed.pooling import pool

_WORD_DIMENSION = 300
_SPATIAL_DROPOUT = 0.2
_HIDDEN = 256


class NormalizeAndActivate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(channels)
        self.activation = nn.PReLU(channels)

    def forward(self, rows: Tensor, live: Tensor) -> Tensor:
        """[rows, channels], [rows] → the same in float32, with zeros where `live` is false."""
        rows = rows.float()
        if self.training and live.sum() > 1:  # one row has no variance
            real = live.nonzero()[:, 0]
            return torch.zeros_like(rows).index_copy(0, real, self.activation(self.norm(rows.index_select(0, real))))
        norm = self.norm
        rows = F.batch_norm(rows, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
        return self.activation(rows) * live[:, None]


class BatchNormDPCNN(PackedNetwork):
    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs) -> None:
        super().__init__(architecture, labels, frozen)
        channels = architecture.channels
        own_width = 0 if frozen.has_vectors else _WORD_DIMENSION
        self.table = nn.Parameter(torch.zeros(1 + architecture.vocabulary_size, own_width)) if own_width else None
        widths = [own_width + frozen.width] + [channels] * (2 * architecture.blocks - 1)
        self.convolutions = nn.ParameterList(torch.zeros(channels, 3, width) for width in widths)
        self.norms = nn.ModuleList(NormalizeAndActivate(channels) for _ in widths)
        self.shortcut = nn.Linear(widths[0], channels)
        self.shortcut_activation = nn.PReLU(channels)
        self.hidden = nn.Linear(channels, _HIDDEN, bias=False)
        self.hidden_norm = NormalizeAndActivate(_HIDDEN)
        self.output_weight = nn.Parameter(torch.zeros(labels, _HIDDEN))

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        parts = [self.frozen(ids, layout, compute).float()] if self.frozen.width else []
        if self.table is not None:
            parts.append(bag_sum(self.table, word_bags(ids, layout.windows(1), len(self.table) - 1), compute))
        embedded = torch.cat(parts, 1) * layout.live[0][:, None]
        if self.training:  # each document loses whole channels
            kept = F.dropout(embedded.new_ones(layout.documents + 1, embedded.shape[1]), _SPATIAL_DROPOUT)
            embedded = embedded * kept.index_select(0, layout.owner[0])
        return embedded

    def encode(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        hidden = self.shortcut_activation(self.shortcut(embedded)) + self._block(embedded, layout, 0, compute)
        for level in range(1, self.architecture.levels):
            hidden = layout.clear_gaps(pool(hidden, layout, level), level)
            hidden = hidden + self._block(hidden, layout, level, compute)
        return hidden

    def _block(self, rows: Tensor, layout: Layout, level: int, compute: Compute) -> Tensor:
        for layer in (2 * level, 2 * level + 1):
            rows = convolve(layout, level, self.convolutions[layer].to(compute.dtype), None, rows.to(compute.dtype))
            rows = self.norms[layer](rows, layout.trim(layout.live[level], level))
        return rows

    def classify(self, features: Tensor) -> Tensor:
        features = self.hidden(features)
        features = self.hidden_norm(features, torch.ones_like(features[:, 0], dtype=torch.bool))
        features = F.dropout(features, self.architecture.dropout, self.training)
        return F.linear(features, self.output_weight, self.output_bias)

    def initialize(self, prior_logits: Tensor | None = None) -> None:
        for weight in (*self.convolutions, self.output_weight):
            nn.init.xavier_uniform_(weight.data.flatten(1))
        if self.table is not None:
            self.table.data[1:].uniform_(-0.05, 0.05)
        if prior_logits is not None:
            self.output_bias.data.copy_(prior_logits)

    def decayed_parameters(self) -> list[Tensor]:
        return [*self.convolutions, self.shortcut.weight]

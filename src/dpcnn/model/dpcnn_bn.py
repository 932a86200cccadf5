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
from dpcnn.model.network import Network
from dpcnn.model.packed.bags import bag_sum
from dpcnn.model.packed.layout import Layout
from dpcnn.model.packed.operations import convolve, document_maxima, pool

_WORD_DIMENSION = 300
_SPATIAL_DROPOUT = 0.2
_HIDDEN = 256


class NormalizeAndActivate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm, self.activation = nn.BatchNorm1d(channels), nn.PReLU(channels)

    def forward(self, rows: Tensor, live: Tensor) -> Tensor:
        """[rows, channels], [rows] → the same in float32, with zeros where `live` is false."""
        norm, rows = self.norm, rows.float()
        if self.training and len(real := live.nonzero()[:, 0]) > 1:  # one row has no variance
            return torch.zeros_like(rows).index_copy(0, real, self.activation(norm(rows.index_select(0, real))))
        rows = F.batch_norm(rows, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
        return self.activation(rows) * live[:, None]


class BatchNormDPCNN(Network):
    has_kernels = False

    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs, channels: int) -> None:
        super().__init__(architecture, labels, frozen, channels)
        own = 0 if frozen.has_vectors else _WORD_DIMENSION
        self.table = nn.Parameter(torch.zeros(1 + architecture.vocabulary_size, own)) if own else None
        inputs = [own + frozen.width] + [channels] * (2 * architecture.blocks - 1)
        self.convolutions = nn.ParameterList(torch.zeros(channels, 3, width) for width in inputs)
        self.norms = nn.ModuleList(NormalizeAndActivate(channels) for _ in inputs)
        self.shortcut, self.shortcut_activation = nn.Linear(inputs[0], channels), nn.PReLU(channels)
        self.hidden, self.hidden_norm = nn.Linear(channels, _HIDDEN, bias=False), NormalizeAndActivate(_HIDDEN)
        self.output_weight = nn.Parameter(torch.zeros(labels, _HIDDEN))

    @classmethod
    def stored_channels(cls, channels: int) -> int:
        return channels

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        parts = [self.frozen(ids, layout, compute).float()] if self.frozen.width else []
        if self.table is not None:
            parts.append(bag_sum(self.table, word_bags(ids, layout.windows(1), len(self.table) - 1), compute))
        embedded = torch.cat(parts, 1) * layout.live[0][:, None]
        if self.training:  # each document loses whole channels
            kept = F.dropout(embedded.new_ones(layout.documents + 1, embedded.shape[1]), _SPATIAL_DROPOUT)
            embedded = embedded * kept.index_select(0, layout.owner[0])
        return embedded

    def classify(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        hidden = self.shortcut_activation(self.shortcut(embedded))
        for level in range(len(layout.rows)):
            hidden = pool(hidden, layout, level) if level else hidden
            inner = hidden if level else embedded
            for layer in (2 * level, 2 * level + 1):
                inner = convolve(inner.to(compute.dtype), self.convolutions[layer].to(compute.dtype))
                inner = self.norms[layer](inner, layout.trim(layout.live[level], level))
            hidden = hidden + inner
        features = self.hidden(document_maxima(hidden, layout, compute))
        features = self.hidden_norm(features, torch.ones_like(features[:, 0], dtype=torch.bool))
        features = F.dropout(features, self.architecture.dropout, self.training)
        return F.linear(features, self.output_weight, self.output_bias)

    def initialize(self) -> None:
        for weight in (*self.convolutions, self.output_weight):
            nn.init.xavier_uniform_(weight.data.flatten(1))
        if self.table is not None:
            self.table.data[1:].uniform_(-0.05, 0.05)

    def decayed_parameters(self) -> list[Tensor]:
        return [*self.convolutions, self.shortcut.weight]

"""The paper's DPCNN, and with no blocks its ShallowCNN.

- A region embedding, then blocks of two width-3 convolutions with pre-activation and an identity shortcut.
- Max-pooling halves the length between blocks, while the channels stay the same.
- No ReLU before the first convolution, no normalisation and no hidden dense layer.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import Network
from dpcnn.model.packed.layout import Layout
from dpcnn.model.packed.operations import clear_gaps_, convolve, document_maxima, pool
from dpcnn.model.region import RegionEmbedding


class Pyramid(nn.Module):
    def __init__(self, blocks: int, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(2 * blocks, channels, 3, channels))  # [convolution, out, tap, in]
        self.bias = nn.Parameter(torch.zeros(2 * blocks, channels))

    def forward(self, hidden: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows of level 0, channels] → [rows of the last level, channels]"""
        if compute.fused:
            from dpcnn.model.kernels.pyramid import FusedPyramid

            return FusedPyramid.apply(hidden, self.weight, self.bias, layout)

        weights, biases = self.weight.to(compute.dtype).unbind(), self.bias.to(compute.dtype).unbind()
        for level, gaps in enumerate(layout.gaps.unbind()):
            hidden = pool(hidden, layout, level) if level else hidden.index_fill(0, gaps, 0)
            inner = convolve(hidden.relu() if level else hidden, weights[2 * level], biases[2 * level])
            inner = clear_gaps_(inner, gaps).relu()
            hidden = hidden + convolve(inner, weights[2 * level + 1], biases[2 * level + 1])
        return hidden


class DPCNN(Network):
    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs, channels: int) -> None:
        super().__init__(architecture, labels, frozen, channels)
        self.region = RegionEmbedding(architecture, frozen.width, channels)
        self.pyramid = Pyramid(architecture.blocks, channels) if architecture.blocks else None
        self.output_weight = nn.Parameter(torch.zeros(labels, channels))

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.region(ids, layout, self.frozen, compute)

    def classify(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        top = self.pyramid(embedded, layout, compute) if self.pyramid else embedded.relu()
        features = F.dropout(document_maxima(top, layout, compute), self.architecture.dropout, self.training)
        return F.linear(features, self.output_weight, self.output_bias)

    def initialize(self) -> None:
        for name, weight in self.true_weights().items():
            if not name.endswith("bias"):
                weight.copy_(0.01 * torch.randn(weight.shape))
        self.region.table.data[0] = 0

"""The paper's DPCNN, and with no blocks its ShallowCNN.

- A region embedding, then blocks of two width-3 convolutions with pre-activation and an identity shortcut.
- Max-pooling halves the length between blocks, while the channels stay the same.
- No ReLU before the first convolution, no normalisation and no hidden dense layer.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import PackedNetwork
from dpcnn.model.packed.convolution import convolve, relu
from dpcnn.model.packed.layout import Layout
from dpcnn.model.packed.pooling import pool
from dpcnn.model.region import RegionEmbedding

_CHANNEL_MULTIPLE = 32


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

        for level, (first, second) in enumerate(self._convolutions(compute.dtype)):
            gaps = layout.gaps[level]
            if level == 0:
                hidden = hidden + second(relu(first(hidden), gaps))
            else:
                hidden = pool(hidden, layout, level)
                hidden = hidden + second(relu(first(relu(hidden, gaps)), gaps))
        return hidden

    def _convolutions(self, dtype: torch.dtype) -> list[tuple[partial[Tensor], partial[Tensor]]]:
        """Each block's two."""
        parameters = zip(self.weight.to(dtype).unbind(), self.bias.to(dtype).unbind(), strict=True)
        convolutions = [partial(convolve, weight=weight, bias=bias) for weight, bias in parameters]
        return list(zip(convolutions[::2], convolutions[1::2], strict=True))


class DPCNN(PackedNetwork):
    has_kernels = True

    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs, *, padded: bool = True) -> None:
        """If `padded`, channels are added up to a multiple of 32, since 256 are faster than 250 on any device.

        They start at zero, get no gradient, and are not saved.
        """
        super().__init__(architecture, labels, frozen)
        channels = architecture.channels
        if padded:
            channels += -channels % _CHANNEL_MULTIPLE
        self.region = RegionEmbedding(architecture, frozen.width, channels)
        self.pyramid = Pyramid(architecture.blocks, channels) if architecture.blocks else None
        self.output_weight = nn.Parameter(torch.zeros(labels, channels))

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.region(ids, layout, self.frozen, compute)

    def encode(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.pyramid(embedded, layout, compute) if self.pyramid else embedded.relu()

    def classify(self, features: Tensor) -> Tensor:
        features = F.dropout(features, self.architecture.dropout, self.training)
        return F.linear(features, self.output_weight, self.output_bias)

    def initialize(self, prior_logits: Tensor | None = None) -> None:
        for name, weight in self.saved_weights().items():
            if not name.endswith("bias"):
                weight.copy_(0.01 * torch.randn(weight.shape))
        self.region.table.data[0] = 0
        if prior_logits is not None:
            self.output_bias.data.copy_(prior_logits)

    def saved_weights(self) -> dict[str, Tensor]:
        with torch.device("meta"):
            unpadded = DPCNN(self.architecture, self.labels, self.frozen, padded=False).state_dict()
        state = self.state_dict()
        return state | {name: state[name][tuple(map(slice, tensor.shape))] for name, tensor in unpadded.items()}

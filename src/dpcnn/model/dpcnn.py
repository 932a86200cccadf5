"""The paper's DPCNN, and with no blocks its ShallowCNN.

- A region embedding, then blocks of two width-3 convolutions with pre-activation and an identity shortcut.
- Max-pooling halves the length between blocks, while the channels stay the same.
- No ReLU before the first convolution, no normalisation and no hidden dense layer.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import PackedNetwork
from dpcnn.model.packed.layout import Layout
from dpcnn.model.pyramid import EvenPyramid, GrowingPyramid
from dpcnn.model.region import RegionEmbedding

_CHANNEL_MULTIPLE = 32
_WEIGHT_SPREAD = 0.01


class DPCNN(PackedNetwork):
    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs, *, padded: bool = True) -> None:
        """If `padded`, channels are added up to a multiple of 32, since 256 are faster than 250 on any device.

        They start at zero, get no gradient, and are not saved. Where channels grow, a shortcut would carry a gradient
        into them, so none are added.
        """
        super().__init__(architecture, labels, frozen)
        self.has_kernels = not architecture.changed_switches
        grows = architecture.growth != 1
        if padded and not grows:
            added = -architecture.channels % _CHANNEL_MULTIPLE
            architecture = replace(architecture, channels=architecture.channels + added)
        self.region = RegionEmbedding(architecture, frozen.width)
        pyramid_class = GrowingPyramid if grows else EvenPyramid
        self.pyramid = pyramid_class(architecture) if architecture.blocks else None
        self.output_weight = nn.Parameter(torch.zeros(labels, architecture.top_channels))

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.region(ids, layout, self.frozen, compute)

    def encode(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        return self.pyramid(embedded, layout, compute) if self.pyramid else embedded.relu()

    def classify(self, features: Tensor) -> Tensor:
        features = F.dropout(features, self.architecture.dropout, self.training)
        return F.linear(features, self.output_weight, self.output_bias)

    def initialize(self, prior_logits: Tensor | None = None) -> None:
        for name, weight in self.saved_weights().items():
            if name.endswith("bias"):
                continue
            spread = _WEIGHT_SPREAD
            if name.startswith("pyramid") and not self.architecture.shortcut:
                # He's initialisation. The paper's would shrink the signal to nothing, which is no fair test.
                spread = (2 / (3 * weight.shape[-1])) ** 0.5
            weight.copy_(spread * torch.randn(weight.shape))
        self.region.table.data[0] = 0
        if prior_logits is not None:
            self.output_bias.data.copy_(prior_logits)

    def saved_weights(self) -> dict[str, Tensor]:
        with torch.device("meta"):
            unpadded = DPCNN(self.architecture, self.labels, self.frozen, padded=False).state_dict()
        state = self.state_dict()
        return state | {name: state[name][tuple(map(slice, tensor.shape))] for name, tensor in unpadded.items()}

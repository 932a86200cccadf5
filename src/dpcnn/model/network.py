"""What the networks share: packed word ids in, logits out, in two stages."""

import torch
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import PORTABLE, Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.packed.layout import Layout


class Network(nn.Module):
    has_kernels = True

    def __init__(self, architecture: Architecture, labels: int, frozen: FrozenInputs, channels: int) -> None:
        """`channels` is what is stored, and may exceed the architecture's: see `true_weights`."""
        super().__init__()
        self.architecture, self.labels, self.frozen = architecture, labels, frozen
        self.output_bias = nn.Parameter(torch.zeros(labels))

    @classmethod
    def stored_channels(cls, channels: int) -> int:
        """CPUs and GPUs are both faster at 256 channels than at 250."""
        return channels + -channels % 32

    def forward(self, ids: Tensor, lengths: Tensor, compute: Compute = PORTABLE) -> Tensor:
        """[tokens], [documents] → [documents, labels]. Ids past the last document are ignored."""
        layout = self.lay_out(ids, lengths, compute)
        return self.classify(self.embed(layout.spread(ids), layout, compute), layout, compute)

    def lay_out(self, ids: Tensor, lengths: Tensor, compute: Compute) -> Layout:
        steady = compute.fused or torch.compiler.is_exporting()
        return Layout(lengths, max(1, self.architecture.blocks), ids.shape[0], steady)

    def embed(self, ids: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows] → [rows, features]"""
        raise NotImplementedError

    def classify(self, embedded: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows, features] → [documents, labels]"""
        raise NotImplementedError

    def initialize(self) -> None:
        raise NotImplementedError

    def decayed_parameters(self) -> list[Tensor]:
        return [parameter for name, parameter in self.named_parameters() if not name.endswith("bias")]

    def true_weights(self) -> dict[str, Tensor]:
        """Views of the state without the added channels. Those start at zero, get no gradient, and are not saved."""
        with torch.device("meta"):
            narrow = type(self)(self.architecture, self.labels, self.frozen, self.architecture.channels)
        state = self.state_dict()
        return {name: state[name][tuple(map(slice, tensor.shape))] for name, tensor in narrow.state_dict().items()}

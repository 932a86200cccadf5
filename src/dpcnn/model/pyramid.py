"""DPCNN's blocks. By default each is `hidden + conv(relu(conv(relu(hidden))))`, after a max-pooling."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
from dpcnn.model.kernels import prepacked
from dpcnn.model.packed.convolution import convolve, relu
from dpcnn.model.packed.layout import Layout
from dpcnn.model.packed.pooling import pool


class Pyramid(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    def forward(self, hidden: Tensor, layout: Layout, compute: Compute) -> Tensor:
        """[rows of level 0, channels] → [rows of the last level, channels]"""
        architecture = self.architecture
        layers = list(self.layers(compute.dtype))
        for block in range(architecture.blocks):
            level = block if architecture.pooling == "max" else 0
            first, second = (partial(convolve, layout, level, *layer) for layer in layers[2 * block : 2 * block + 2])
            activate = partial(relu, layout, level)

            if level > 0:
                hidden = pool(hidden, layout, level)
            is_activated = architecture.activation == "pre" and block > 0
            inputs = activate(hidden) if is_activated else layout.clear_gaps(hidden, level)
            outputs = second(activate(first(inputs)))
            hidden = _widened(hidden, outputs.shape[1]) + outputs if architecture.shortcut else outputs
            if architecture.activation == "post":
                hidden = activate(hidden)
        return hidden

    def layers(self, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
        """Each convolution's weight [out, tap, in] and bias [out]."""
        raise NotImplementedError


class EvenPyramid(Pyramid):
    """The same channels throughout, so one tensor holds all the weights, as the kernels need."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        channels = architecture.channels
        self.weight = nn.Parameter(torch.zeros(2 * architecture.blocks, channels, 3, channels))
        self.bias = nn.Parameter(torch.zeros(2 * architecture.blocks, channels))

    def forward(self, hidden: Tensor, layout: Layout, compute: Compute) -> Tensor:
        if compute.fused:
            from dpcnn.model.kernels.pyramid import FusedPyramid

            return FusedPyramid.apply(hidden, self.weight, self.bias, layout)
        return super().forward(hidden, layout, compute)

    def layers(self, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
        is_packed = prepacked.applies_to(self.weight)
        weights = prepacked.weights_of(self.weight, dtype) if is_packed else self.weight.to(dtype).unbind()
        return zip(weights, self.bias.to(dtype).unbind(), strict=True)


class GrowingPyramid(Pyramid):
    """The first convolution after each pooling adds channels."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.convolutions = nn.ModuleList()
        inputs = architecture.channels
        for outputs in architecture.block_channels:
            self.convolutions.extend([_Layer(inputs, outputs), _Layer(outputs, outputs)])
            inputs = outputs

    def layers(self, dtype: torch.dtype) -> Iterator[tuple[Tensor, Tensor]]:
        for layer in self.convolutions:
            assert isinstance(layer, _Layer)
            yield layer.weight.to(dtype), layer.bias.to(dtype)


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, 3, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))


def _widened(rows: Tensor, channels: int) -> Tensor:
    """With zeros for the channels that the block has added."""
    return rows if rows.shape[1] == channels else F.pad(rows, (0, channels - rows.shape[1]))

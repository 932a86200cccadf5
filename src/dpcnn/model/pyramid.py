"""DPCNN's blocks. By default each is `hidden + conv(relu(conv(relu(hidden))))`, after a max-pooling."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dpcnn.model.architecture import Architecture
from dpcnn.model.compute import Compute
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
        convolutions = [partial(convolve, weight=weight, bias=bias) for weight, bias in self.layers(compute.dtype)]
        for block in range(architecture.blocks):
            first, second = convolutions[2 * block : 2 * block + 2]
            level = block if architecture.pooling == "max" else 0
            gaps = layout.gaps[level]
            if level > 0:
                hidden = pool(hidden, layout, level)
            inputs = relu(hidden, gaps) if architecture.activation == "pre" and block > 0 else hidden
            outputs = second(relu(first(inputs), gaps))
            hidden = _widened(hidden, outputs.shape[1]) + outputs if architecture.shortcut else outputs
            if architecture.activation == "post":
                hidden = relu(hidden, gaps)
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
        return zip(self.weight.to(dtype).unbind(), self.bias.to(dtype).unbind(), strict=True)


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

"""The whole pyramid, forward and backward, as two launches a block and one for each pooling."""

from typing import Any

import torch
from torch import Tensor

from dpcnn.model.kernels.convolution import convolve, parameter_gradients
from dpcnn.model.kernels.max_pool import pool, unpool
from dpcnn.model.packed.layout import Layout


def _by_convolution(buffer: Tensor, layout: Layout) -> tuple[Tensor, ...]:
    return buffer.split([rows for rows in layout.rows for _ in range(2)])


class FusedPyramid(torch.autograd.Function):
    """As `Pyramid.forward` for the paper's blocks, but rows that are not live come out undefined."""

    @staticmethod
    def forward(ctx: Any, embedded: Tensor, weight: Tensor, bias: Tensor, layout: Layout) -> Tensor:
        weight = weight.to(embedded.dtype)
        all_inputs = embedded.new_empty(2 * sum(layout.rows), embedded.shape[1])
        inputs = _by_convolution(all_inputs, layout)
        sides = []
        hidden = inputs[0].copy_(embedded)
        for level, live in enumerate(layout.live):
            first = 2 * level
            second = 2 * level + 1
            if level:
                below = hidden
                hidden = torch.empty_like(inputs[first])
                sides.append(torch.empty_like(hidden, dtype=torch.int8))
                pool(below, hidden, inputs[first], sides[-1], layout.centres[level - 1], layout.live[level - 1])
            convolve(inputs[first], weight[first], inputs[second], live, bias=bias[first], relu=True)
            hidden = convolve(
                inputs[second], weight[second], torch.empty_like(hidden), live, bias=bias[second], shortcut=hidden
            )
        ctx.save_for_backward(weight, all_inputs, *sides)
        ctx.layout = layout
        return hidden

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None, None]:
        weight, all_inputs, *sides = ctx.saved_tensors
        layout = ctx.layout
        all_gradients = torch.empty_like(all_inputs)  # of each convolution's output
        inputs = _by_convolution(all_inputs, layout)
        gradients = _by_convolution(all_gradients, layout)
        gradients[-1].copy_(gradient)
        for level in reversed(range(len(layout.rows))):
            first = 2 * level
            second = 2 * level + 1
            live = layout.live[level]
            convolve(gradients[second], weight[second], gradients[first], live, gate=inputs[second], transposed=True)
            # Torch reads the first level's gradient, so there the dead rows must be zero.
            gradient = torch.empty_like(inputs[first]) if level else torch.zeros_like(inputs[first])
            gate = inputs[first] if level else None
            convolve(
                gradients[first], weight[first], gradient, live, gate=gate, shortcut=gradients[second], transposed=True
            )
            if level:
                unpool(
                    gradient, gradients[first - 1], sides[level - 1], layout.centres[level - 1], layout.live[level - 1]
                )

        if not any(ctx.needs_input_grad[1:]):  # an explanation needs only the input's gradient
            return gradient, None, None, None
        rows = layout.rows_on_device()[:, None].expand(-1, 2).flatten()
        return gradient, *parameter_gradients(all_inputs, all_gradients, rows.cumsum(0) - rows, layout.live), None

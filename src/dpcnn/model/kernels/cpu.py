"""Hand-written backward passes for the portable path. Each replaces one of autograd's that is slow on a CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def as_kernel(weight: Tensor) -> Tensor:
    """[out, 3, in] → [out, in, 1, 3]"""
    return weight[:, None].permute(0, 3, 1, 2)


def as_image(convolution: Callable[..., Tensor], rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Runs a 2-d convolution over rows. Read as channels-last images, neither the rows nor the weight need copying."""
    image = rows.view(1, 1, *rows.shape).permute(0, 3, 1, 2)
    output = convolution(image, weight if weight.is_mkldnn else as_kernel(weight), bias, padding=(0, 1))
    return output.permute(0, 2, 3, 1).view(-1, output.shape[1])


class Convolve(torch.autograd.Function):
    """Takes the weight's gradient as matrix products. oneDNN's own is slower in bfloat16, and under AVX2."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return as_image(F.conv2d, rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        rows, weight = ctx.saved_tensors
        _, for_weight, for_bias = ctx.needs_input_grad
        taps = [(gradient[1:], rows[:-1]), (gradient, rows), (gradient[:-1], rows[1:])]
        return (
            as_image(F.conv_transpose2d, gradient.contiguous(), weight, None),
            torch.stack([above.T @ below for above, below in taps], 1) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )


class Pool(torch.autograd.Function):
    """The maximum of three gathered rows. Its gradient is gathered too, since scattering is several times slower."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, windows: Sequence[Tensor], sources: Tensor) -> Tensor:
        """`windows` and `sources` are as in `Layout`."""
        left, centre, right = (rows.index_select(0, own) for own in windows)
        side = torch.maximum(left, right)
        pooled = torch.maximum(side, centre)
        ctx.save_for_backward(side.sub_(centre), right.sub_(left), sources)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        side_lead, right_lead, sources = ctx.saved_tensors
        to_side = torch.ops.aten.threshold_backward(gradient, side_lead, 0)  # the gradient where the lead is positive
        to_right = torch.ops.aten.threshold_backward(to_side, right_lead, 0)
        shares = gradient.new_empty(len(gradient), 2, gradient.shape[1])
        torch.sub(gradient, to_side, out=shares[:, 0])
        to_left = to_side.sub_(to_right)
        torch.add(to_right[:-1], to_left[1:], out=shares[:-1, 1])  # one window's right row is the next one's left
        return shares.flatten(0, 1).index_select(0, sources), None, None


class BagSum(torch.autograd.Function):
    """`embedding_bag` with `padding_idx=0`, which on the CPU is several times slower in both directions."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, bags: Tensor) -> Tensor:
        ctx.save_for_backward(bags)
        ctx.table_shape = table.shape
        return F.embedding_bag(bags, table.detach(), mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        table_gradient = gradient.new_zeros(ctx.table_shape)
        for ids in ctx.saved_tensors[0].T.contiguous().long():
            table_gradient.index_add_(0, ids, gradient)
        table_gradient[0].zero_()
        return table_gradient, None

"""Holds the Triton kernels against the portable path, on the device that is about to rely on them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from dpcnn.errors import cause_of
from dpcnn.model.compute import PORTABLE, Compute, scoring_on

# The most that the output and a gradient may differ, as a share of their length. Rounding can move a maximum or
# switch a ReLU, and so a gradient differs far more than an output does.
_TOLERANCES = {torch.float32: (2e-3, 5e-2), torch.bfloat16: (5e-2, 0.4)}


def kernel_fault(module: nn.Module, forward: Callable[[Compute], Tensor], dtype: torch.dtype) -> str | None:
    """Why the kernels cannot be used, or None if they agree. `forward` computes an output of `module`.

    They are tried in `dtype` and in float32, with gradients if those are on. Dropout is off meanwhile, and no weight,
    gradient or random state is changed.
    """
    was_training = module.training
    module.eval()
    try:
        expected = _output_and_gradients(module, forward, PORTABLE)
        for tried in dict.fromkeys([torch.float32, dtype]):
            try:
                found = _output_and_gradients(module, forward, Compute(tried, fused=True))
            except Exception as error:  # Triton needs a C compiler, Python.h, ldconfig and a writable cache
                return f"The Triton kernels could not be built ({cause_of(error)})"
            for name, reference in expected.items():
                tolerance = _TOLERANCES[tried][name != "the output"]
                if not agree([found[name]], [reference], tolerance):
                    return f"The Triton kernels disagree with plain torch on {name}"
        return None
    finally:
        module.train(was_training)


def agree(found: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> bool:
    """Whether each tensor is within this share of the expected one's length. NaN agrees with nothing."""
    pairs = zip(found, expected, strict=True)
    return all(bool((ours.float() - theirs).norm() <= tolerance * theirs.float().norm()) for ours, theirs in pairs)


def _output_and_gradients(
    module: nn.Module, forward: Callable[[Compute], Tensor], compute: Compute
) -> dict[str, Tensor]:
    device = next(module.parameters()).device
    with scoring_on(device, compute):
        output = forward(compute)
        results = {"the output": output.detach()}
        if output.requires_grad:
            weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
            # Positive and uneven, so that a gradient neither cancels out nor hides rows that are swapped.
            upstream = torch.linspace(0, 1, output.numel(), device=device).view_as(output)
            gradients = torch.autograd.grad(output, list(weights.values()), upstream, materialize_grads=True)
            results |= {f"the gradient of {name}": gradient for name, gradient in zip(weights, gradients, strict=True)}
    return results

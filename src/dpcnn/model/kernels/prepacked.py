"""Keeps a loaded model's convolutions in oneDNN's own order. torch would reorder each weight on every call.

The two operators are those that `torch.compile` uses on a CPU.
"""

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from dpcnn.model.kernels.cpu import as_kernel

# Not under AVX2, where a weight that was packed for one number of rows is many times slower for some others.
_GAINS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_USUAL_ROWS = 512
# Apart from the network, since torch can neither pickle nor copy a packed weight.
_PACKED = WeakIdKeyDictionary()


def applies_to(weight: Tensor) -> bool:
    is_fixed = not weight.requires_grad and not weight.is_inference()  # an inference tensor does not count its changes
    return _GAINS and torch.is_inference_mode_enabled() and weight.is_cpu and is_fixed


def weights_of(stacked: Tensor, dtype: torch.dtype) -> list[Tensor]:
    """[convolutions, out, 3, in] → each one's packed weight. They are packed again if `stacked` has changed."""
    state = (stacked._version, stacked.data_ptr(), dtype)
    known_state, packed = _PACKED.get(stacked, (None, []))
    if state != known_state:
        shape = [1, stacked.shape[-1], 1, _USUAL_ROWS]
        reorder = torch.ops.mkldnn._reorder_convolution_weight
        packed = [reorder(as_kernel(weight), [0, 1], [1, 1], [1, 1], 1, shape) for weight in stacked.to(dtype)]
        _PACKED[stacked] = (state, packed)
    return packed


def convolve(image: Tensor, weight: Tensor, bias: Tensor | None, padding: tuple[int, int]) -> Tensor:
    """As `F.conv2d`."""
    return torch.ops.mkldnn._convolution_pointwise.default(
        image, weight, bias, padding, [1, 1], [1, 1], 1, "none", [], ""
    )

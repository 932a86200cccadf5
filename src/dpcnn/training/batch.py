"""A packed batch, and a loader of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor


@dataclass
class Batch:
    ids: Tensor  # [tokens] int32, all documents end to end
    lengths: Tensor  # [documents]
    targets: Tensor  # [documents] label indices, or [documents, labels] for multi-label data or from a teacher
    weights: Tensor  # [documents] each one's share of the loss
    indices: np.ndarray  # [documents] into the corpus. They stay on the host

    def to(self, device: torch.device) -> "Batch":
        non_blocking = device.type == "cuda"  # so that the host does not wait for the last step
        tensors = (self.ids, self.lengths, self.targets, self.weights)
        ids, lengths, targets, weights = (tensor.to(device, non_blocking=non_blocking) for tensor in tensors)
        return Batch(ids, lengths, targets, weights, self.indices)


@dataclass
class Batches:
    """Batches with a length. Lightning would read a plain list as several loaders."""

    count: int
    generate: Callable[[], Iterator[Any]]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        return self.generate()


class ResumableBatches(Batches):
    """Batches that find their own place in the epoch. The two methods tell Lightning so."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """There is nothing to restore."""

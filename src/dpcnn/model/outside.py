"""Runs a user's own network: a plain `nn.Module` that takes padded ids and their lengths, and returns logits."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dpcnn.errors import InputError, cause_of
from dpcnn.model.architecture import OutsideArchitecture
from dpcnn.model.compute import PORTABLE, Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import Network
from dpcnn.model.packed import passes

NetworkClass = Callable[..., nn.Module]
_WIDTHS_TRIED = (1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64, 128, 256)


class OutsideNetwork(Network):
    architecture: OutsideArchitecture

    def __init__(self, architecture: OutsideArchitecture, labels: int, network_class: NetworkClass) -> None:
        super().__init__(labels, FrozenInputs())
        self.architecture = architecture
        self.network_class = network_class
        ids = architecture.vocabulary_size + 1  # with id 0
        try:
            self.own = network_class(vocabulary_size=ids, labels=labels, **architecture.arguments)
        except TypeError as error:
            raise InputError(f"The network {architecture.name} could not be built: {cause_of(error)}") from error
        self._least_width = self._find_least_width()

    def forward(self, ids: Tensor, lengths: Tensor, compute: Compute = PORTABLE) -> Tensor:
        lengths = lengths.long()
        starts = lengths.cumsum(0) - lengths
        groups = self._groups(lengths)
        run = passes.recomputed if len(groups) > 1 else lambda function, *arguments: function(*arguments)
        logits = [run(self._call, ids, starts[group], lengths[group], compute) for group in groups]
        return torch.cat(logits)[torch.cat(groups).argsort()]

    def decayed_parameters(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters() if parameter.ndim > 1]

    def _groups(self, lengths: Tensor) -> list[Tensor]:
        """The documents of each call, within the memory of one pass.

        In scoring, only documents of equal length go together. So even with a network that is swayed by padding, a
        text's answer does not depend on the other texts.
        """
        limit = passes.most_tokens(lengths.device)
        if self.training:
            everything = torch.arange(len(lengths), device=lengths.device)
            return list(everything.split(max(1, limit // int(lengths.max()))))
        groups: list[Tensor] = []
        for length in lengths.unique().tolist():
            groups += (lengths == length).nonzero()[:, 0].split(max(1, limit // length))
        return groups

    def _call(self, ids: Tensor, starts: Tensor, lengths: Tensor, compute: Compute) -> Tensor:
        positions = torch.arange(max(int(lengths.max()), self._least_width), device=ids.device)
        is_token = positions < lengths[:, None]
        padded = ids.long()[(starts[:, None] + positions) * is_token] * is_token
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=compute.dtype == torch.bfloat16):
            return self.own(padded, lengths).float()

    @torch.no_grad()
    def _find_least_width(self) -> int:
        """The narrowest input that the network takes. A convolution without padding needs its own width."""
        self.own.eval()
        for width in _WIDTHS_TRIED:
            try:
                logits = self.own(torch.zeros(2, width, dtype=torch.int64), torch.ones(2, dtype=torch.int64))
                break
            except (RuntimeError, TypeError) as error:
                fault = error
        else:
            message = f"The network {self.architecture.name} cannot be called with (ids, lengths): {cause_of(fault)}"
            raise InputError(message) from fault
        if getattr(logits, "shape", None) != (2, self.labels):
            raise InputError(f"The network {self.architecture.name} must return logits of shape [documents, labels].")
        self.own.train()
        return width

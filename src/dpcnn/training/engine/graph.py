"""A whole step as one CUDA graph, since launching its kernels takes far longer than running them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, cuda

from dpcnn.errors import cause_of
from dpcnn.model.kernels.trial import agree

_WARM_UP_STEPS = 3
_TOLERANCE = 0.1  # of a weight's change. The kernels add gradients up in no fixed order


class GraphError(Exception):
    """The step could not be captured, or its replay is wrong."""


class GraphedStep:
    def __init__(self, step: Callable[[], Tensor], optimizer: torch.optim.Optimizer) -> None:
        """Captures `step`, and holds one replay against it. The weights and the random state are left as they were.

        `step` returns its loss. It must read all that varies from tensors that stay where they are.
        """
        self._optimizer = optimizer
        self._weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        self._device = self._weights[0].device
        self._lr = torch.zeros((), device=self._device)
        self._loss = torch.zeros((), device=self._device)
        self._graph = cuda.CUDAGraph()

        with self._undone():
            try:
                self._capture(step)
            except Exception as error:  # the kind depends on the operation that cannot be captured
                self._free_generator()
                raise GraphError(f"The CUDA graph could not be captured ({cause_of(error)})") from None
        if not agree(self._effect_of(self.replay), self._effect_of(step), _TOLERANCE):
            raise GraphError("The CUDA graph disagrees with the same step ungraphed")

    def replay(self) -> Tensor:
        self._lr.fill_(self._optimizer.param_groups[0]["lr"])
        self._graph.replay()
        return self._loss

    def _capture(self, step: Callable[[], Tensor]) -> None:
        # The first steps build the kernels and the optimiser's state. CUDA wants them on a stream of their own.
        stream = cuda.Stream()
        stream.wait_stream(cuda.current_stream())
        with cuda.stream(stream):  # this also restores the stream, which a failed capture does not
            for _ in range(_WARM_UP_STEPS):
                step()
            cuda.synchronize()
            with self._lr_on_device(), cuda.graph(self._graph):
                self._loss.copy_(step())

    @contextmanager
    def _lr_on_device(self) -> Iterator[None]:
        """Makes the optimiser read its learning rate from a tensor, so that a replay can be given another."""
        groups = self._optimizer.param_groups
        before = [dict(group) for group in groups]
        for group in groups:
            group["lr"] = self._lr
            if "capturable" in group:
                group["capturable"] = True
        try:
            yield
        finally:
            for group, saved in zip(groups, before, strict=True):
                group.update(saved)

    def _free_generator(self) -> None:
        """After a failed capture, torch's generator may still take itself to be in one, and refuse every draw."""
        if self._device.type == "cuda":
            generator = cuda.default_generators[self._device.index]
            generator.graphsafe_set_state(generator.clone_state())

    def _effect_of(self, step: Callable[[], Tensor]) -> list[Tensor]:
        """The loss, and how each weight would change."""
        before = [weight.detach().clone() for weight in self._weights]
        with self._undone():
            loss = step().clone()
            return [loss, *(weight.detach() - old for weight, old in zip(self._weights, before, strict=True))]

    @contextmanager
    def _undone(self) -> Iterator[None]:
        """Puts the weights, the optimiser's state and the random state back, all in place."""
        before = {tensor: tensor.detach().clone() for tensor in self._trained_tensors()}
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            try:
                yield
            finally:
                for tensor in self._trained_tensors():
                    if tensor in before:
                        tensor.data.copy_(before[tensor])
                    else:  # to SGD and Adam, a state of zeros is a fresh one
                        tensor.data.zero_()
                self._optimizer.zero_grad()

    def _trained_tensors(self) -> list[Tensor]:
        states = [value for state in self._optimizer.state.values() for value in state.values()]
        return [*self._weights, *(value for value in states if isinstance(value, Tensor))]

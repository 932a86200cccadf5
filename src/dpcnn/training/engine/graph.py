"""Runs a whole update as one CUDA graph, since launching its kernels takes far longer than running them."""

import time
from collections.abc import Callable

from torch import cuda

_WARM_UP_STEPS = 3


class GraphedStep:
    """Each call does `step` exactly once. It must read all that varies from tensors that stay where they are."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._graph: cuda.CUDAGraph | None = None
        self._calls = 0

    def __call__(self) -> float:
        """The seconds that went on setting up."""
        seconds = 0.0
        if self._graph is None:
            started = time.perf_counter()
            self._set_up()
            seconds = time.perf_counter() - started
        if self._graph is not None:
            self._graph.replay()
        return seconds

    def _set_up(self) -> None:
        """The first calls are real updates that build the kernels and the optimiser's state. Capture runs nothing."""
        self._calls += 1
        if self._calls <= _WARM_UP_STEPS:
            stream = cuda.Stream()
            stream.wait_stream(cuda.current_stream())
            with cuda.stream(stream):
                self._step()
            cuda.synchronize()
        else:
            self._graph = cuda.CUDAGraph()
            with cuda.graph(self._graph):
                self._step()

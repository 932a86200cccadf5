"""A CUDA graph's behaviour on a CPU: capture records operations with their tensors, and replay runs no other Python."""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves
from triton.runtime.interpreter import GridExecutor

HOST_TRANSFERS = {"_local_scalar_dense", "nonzero", "lift_fresh", "is_nonzero", "equal"}


class EmulatedGraph(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket.__name__ not in HOST_TRANSFERS, f"{operation} cannot be captured"
        outputs = operation(*args, **kwargs or {})

        def again():
            for kept, new in zip(tree_leaves(outputs), tree_leaves(operation(*args, **kwargs or {})), strict=True):
                if isinstance(kept, torch.Tensor) and kept.data_ptr() != new.data_ptr():
                    kept.data.copy_(new)

        if operation.namespace == "aten":
            self.steps.append(again)
        return outputs

    @torch.no_grad()
    def replay(self):
        EmulatedGraph.replays += 1
        for step in self.steps:
            step()


def install(monkeypatch):
    launch = GridExecutor.__call__

    @contextlib.contextmanager
    def capture(graph):
        def record(*args, **kwargs):
            graph.steps.append(lambda: launch(*args, **kwargs))
            with _disable_current_modes():
                launch(*args, **kwargs)

        with monkeypatch.context() as patch, graph:
            patch.setattr(GridExecutor, "__call__", record)
            yield

    class Stream:
        def wait_stream(self, other):
            pass

    class Cuda:
        CUDAGraph, graph = EmulatedGraph, staticmethod(capture)
        current_stream = Stream
        stream = synchronize = contextlib.nullcontext

    Cuda.Stream = Stream
    monkeypatch.setattr("dpcnn.training.engine.graph.cuda", Cuda)

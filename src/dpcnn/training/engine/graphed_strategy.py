"""A Lightning strategy that replays each step as a CUDA graph, and leaves the module as it is.

Where a graph does not apply, it is Lightning's ordinary strategy for one device.
"""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.strategies import SingleDeviceStrategy
from pytorch_lightning.utilities.model_helpers import is_overridden
from torch import Tensor

from dpcnn.model.packed.passes import most_tokens
from dpcnn.training.batch import Batch
from dpcnn.training.engine.graph import GraphedStep, GraphError
from dpcnn.training.scheduled import ScheduledModule

_HOOKS_INSIDE_A_STEP = ("on_before_zero_grad", "on_before_backward", "on_after_backward", "on_before_optimizer_step")
_CAPTURABLE = (torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW)


class FixedBatch:
    """The tensors that a graph reads its batch from."""

    def __init__(self, documents: int, tokens: int) -> None:
        self.documents = documents
        self.tokens = tokens
        self._batch: Batch | None = None

    def __call__(self, batch: Batch) -> Batch | None:
        """Copies `batch` in; None if it does not fit. A short one is filled with documents that weigh nothing."""
        count = len(batch.lengths)
        capacity = min(self.tokens, most_tokens(batch.ids.device))
        if len(batch.ids) + self.documents - count > capacity:
            return None
        if self._batch is None:
            self._batch = replace(
                batch,
                ids=batch.ids.new_zeros(capacity),
                lengths=batch.lengths.new_ones(self.documents),
                targets=batch.targets.new_zeros(self.documents, *batch.targets.shape[1:]),
                weights=batch.weights.new_zeros(self.documents),
            )
        fixed = self._batch
        if count < self.documents:
            fixed.lengths.fill_(1)
            fixed.weights.zero_()
        fixed.ids[: len(batch.ids)].copy_(batch.ids)
        fixed.lengths[:count].copy_(batch.lengths)
        fixed.targets[:count].copy_(batch.targets)
        fixed.weights[:count].copy_(batch.weights)
        return fixed


class GraphedStrategy(SingleDeviceStrategy):
    def __init__(self, device: torch.device, fix_batch: Callable[[Any], Any]) -> None:
        """`fix_batch` copies a batch to where the graph reads it, or returns None if it does not fit."""
        super().__init__(device)
        self.has_replayed = False
        self._fix_batch = fix_batch
        self._graph: GraphedStep | None = None
        self._is_given_up = False
        self._replays_this_batch = False

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        module = self.lightning_module
        assert isinstance(module, ScheduledModule)
        self._replays_this_batch = False
        if self._is_given_up or not module.can_be_graphed:
            return
        fixed = self._fix_batch(batch)
        if fixed is None:  # the rare batch that is too large goes through the same kernels ungraphed
            return
        if self._graph is None:
            self._capture(module, fixed)
        self._replays_this_batch = self._graph is not None

    def training_step(self, *args: Any, **kwargs: Any) -> Any:
        if self._graph is None or not self._replays_this_batch:
            return super().training_step(*args, **kwargs)
        self.has_replayed = True
        return self._graph.replay()

    def backward(self, closure_loss: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if self._replays_this_batch:
            return closure_loss
        return super().backward(closure_loss, *args, **kwargs)

    def optimizer_step(self, optimizer: Any, closure: Callable[[], Any], *args: Any, **kwargs: Any) -> Any:
        if self._replays_this_batch:
            return closure()
        return super().optimizer_step(optimizer, closure, *args, **kwargs)

    def on_train_end(self) -> None:
        self._graph = None

    def _capture(self, module: ScheduledModule, batch: Any) -> None:
        trainer = module.trainer
        optimizer = self.optimizers[0]

        def step() -> Tensor:
            optimizer.zero_grad()
            loss = module.batch_loss(batch)
            loss.backward()
            module.configure_gradient_clipping(optimizer, trainer.gradient_clip_val, trainer.gradient_clip_algorithm)
            optimizer.step()
            return loss.detach()

        started = time.perf_counter()
        try:
            _refuse_what_a_graph_would_skip(trainer)
            self._graph = GraphedStep(step, optimizer)
        except GraphError as error:
            self._is_given_up = True
            module.fall_back(f"{error}, so the steps run ungraphed.")
        module.setup_seconds += time.perf_counter() - started


def _refuse_what_a_graph_would_skip(trainer: pl.Trainer) -> None:
    if os.environ.get("DPCNN_GRAPH") == "0":
        raise GraphError("DPCNN_GRAPH is 0")
    if trainer.accumulate_grad_batches > 1:
        raise GraphError("A CUDA graph cannot accumulate gradients")
    if trainer._detect_anomaly:
        raise GraphError("A CUDA graph cannot detect anomalies")
    optimizer = trainer.optimizers[0]
    if type(optimizer) not in _CAPTURABLE or not optimizer.defaults["fused"] or optimizer.defaults.get("dampening"):
        raise GraphError(f"A CUDA graph cannot run this {type(optimizer).__name__}")
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        name = type(callback).__name__
        if isinstance(callback, pl.callbacks.GradientAccumulationScheduler | pl.callbacks.BaseFinetuning):
            raise GraphError(f"A CUDA graph cannot follow {name}")
        for hook in _HOOKS_INSIDE_A_STEP:
            if is_overridden(hook, callback):
                raise GraphError(f"A CUDA graph would skip {name}.{hook}")

"""The update loop that tv pretraining and supervised training share.

An update on a GPU is shorter than two calls of `self.log`. So optimisation is manual, the loss is summed on the
device, and nothing is read back or logged except every `REPORT_EVERY` updates.
"""

from collections.abc import Callable
from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from dpcnn.console import progress
from dpcnn.errors import InputError
from dpcnn.model.compute import Compute
from dpcnn.training.engine.graph import GraphedStep
from dpcnn.training.schedules import Schedule
from dpcnn.training.stopwatch import Stopwatch

REPORT_EVERY = 50
_HOPELESS_LOSS = 1e5


class DivergedError(InputError):
    pass


class _Idle(torch.optim.Optimizer):
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        closure()


class SteppingModule(pl.LightningModule):
    rate_setting: str  # for the message when training diverges
    clip_norm: float | None = None

    def __init__(self, title: str, schedule: Schedule, compute: Compute, graphed: bool, seed: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.title, self.schedule, self.compute, self.graphed, self.seed = title, schedule, compute, graphed, seed
        self.stopwatch = Stopwatch()
        self.setup_seconds = 0.0
        self._graph: GraphedStep | None = None

    def make_optimizer(self, rate: float | Tensor) -> torch.optim.Optimizer:
        raise NotImplementedError

    def report(self, loss: float, rate: float, updates_per_second: float) -> None:
        raise NotImplementedError

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        # A graph reads the rate from the device. Lightning counts updates by the steps of an optimiser that it
        # wraps, which a replay never calls, so it gets a second one with nothing to do.
        self._rate = torch.zeros((), device=self.device) if self.graphed else None
        self._optimizer = self.make_optimizer(self.schedule.lr if self._rate is None else self._rate)
        return [self._optimizer, _Idle([nn.Parameter(torch.zeros(()))], {})]

    def on_train_start(self) -> None:
        self._counter = self.optimizers()[1]  # type: ignore[index]
        self._trained = list(self.parameters())
        self._loss_sum, self._sound_updates = torch.zeros(2, device=self.device)
        self._reported = self.global_step, self.stopwatch.seconds
        self.bar = progress(self.title, self.schedule.updates, " updates", initial=self.global_step)
        torch.manual_seed(self._update_seed())

    def _update_seed(self) -> int:
        # The CPU's generator keeps 32 bits of a seed, so the parts are mixed by hashing.
        return hash((self.seed, self.global_step, self.global_rank)) % 2**32

    def update(self, loss_of_batch: Callable[[], Tensor], *, replayable: bool = False) -> None:
        """If `replayable`, `loss_of_batch` is the same function each time, of tensors that stay where they are."""
        self.stopwatch.start()
        # Seeded by the update, a resumed run on the CPU draws what an unbroken one would.
        torch.default_generator.manual_seed(self._update_seed())
        rate = self.schedule.rate(self.global_step)
        group_rate = rate if self._rate is None else self._rate.fill_(rate)
        for group in self._optimizer.param_groups:
            group["lr"] = group_rate

        if self.graphed and replayable:
            if self._graph is None:
                self._graph = GraphedStep(lambda: self._optimize(loss_of_batch))
            if setup := self._graph():
                self.setup_seconds += setup
                self.stopwatch.add(-setup)
        else:
            self._optimize(loss_of_batch)
        self._counter.step()
        if self.global_step % REPORT_EVERY == 0:
            self.flush()

    def _optimize(self, loss_of_batch: Callable[[], Tensor]) -> None:
        self._optimizer.zero_grad()
        loss = loss_of_batch()
        self.manual_backward(loss)
        if self.clip_norm:
            nn.utils.clip_grad_norm_(self._trained, self.clip_norm, foreach=self.device.type != "mps")
        self._optimizer.step()
        self._loss_sum += loss.detach()
        self._sound_updates += self._loss_sum < _HOPELESS_LOSS * REPORT_EVERY  # false for NaN, and from then on

    def flush(self) -> None:
        """Reports on the updates since the last report. Every rank must call it."""
        first, since = self._reported
        if (updates := self.global_step - first) == 0:
            return
        loss = float(self.trainer.strategy.reduce(self._loss_sum.clone(), reduce_op="mean")) / updates
        sound = int(self.trainer.strategy.reduce(self._sound_updates.clone(), reduce_op="min"))
        if sound < updates:
            raise self.diverged(first + sound + 1)
        self._loss_sum.zero_()
        self._sound_updates.zero_()
        self._reported = self.global_step, self.stopwatch.seconds
        self.bar.update(updates)
        self.report(loss, self.schedule.rate(self.global_step - 1), updates / (self._reported[1] - since))

    def diverged(self, update: int) -> DivergedError:
        return DivergedError(
            f"Training diverged at update {update}, so no model was saved. "
            f"Lower {self.rate_setting} from {self.schedule.lr:g}."
        )

    def log_now(self, metrics: dict[str, float], step: int | None) -> None:
        for logger in self.loggers:
            logger.log_metrics(metrics, step)

    def on_train_end(self) -> None:
        self.stopwatch.stop(self.device)
        self.flush()
        self.bar.close()
        self._graph = None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Steps move their own batches, straight into the graph's buffer where there is one."""
        return batch

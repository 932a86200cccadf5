"""Watches training: shows its progress, times it, logs its mean loss, and ends it if it diverges.

A step on a GPU is shorter than two calls of `self.log`. So losses stay on the device, and are read back and logged
only every `log_every_n_steps`.
"""

from typing import Any

import pytorch_lightning as pl
import torch
from torch import Tensor

from dpcnn.console import progress
from dpcnn.training.engine.stopwatch import Stopwatch
from dpcnn.training.scheduled import ScheduledModule

_HOPELESS_LOSS = 1e6


class Monitor(pl.Callback):
    def __init__(self, title: str, steps_per_epoch: int, documents_per_epoch: int = 0) -> None:
        self.title = title
        self.steps_per_epoch = steps_per_epoch
        self.documents_per_epoch = documents_per_epoch
        self.stopwatch = Stopwatch()
        self._losses: list[Tensor] = []  # of the batches since the last report
        self._shown: dict[str, str] = {}
        self._bar: Any = None

    @property
    def seconds(self) -> float:
        """Spent on steps alone: not on validation, checkpoints or building kernels."""
        return self.stopwatch.seconds - self._module.setup_seconds

    def metrics(self, loss: float, steps_per_second: float) -> dict[str, float]:
        documents_per_step = self.documents_per_epoch / self.steps_per_epoch
        own = {"train/loss": loss, "train/lr": self._lr}
        return own | {"train/documents_per_second": steps_per_second * documents_per_step} | self._clock()

    def logged_step(self) -> int | None:
        return self._module.global_step

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        assert isinstance(pl_module, ScheduledModule)
        self._module = pl_module
        pl_module.logs_every_loss = False

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._reported_step = trainer.global_step
        self._reported_seconds = self.seconds
        if trainer.progress_bar_callback is None:
            self._bar = progress(self.title, self._module.schedule.steps, " updates", initial=trainer.global_step)

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        self.stopwatch.start()
        self._lr = trainer.optimizers[0].param_groups[0]["lr"]

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule, outputs: Any, *_: Any) -> None:
        self._losses.append(outputs["loss"])
        if trainer.global_step % max(1, trainer.log_every_n_steps) == 0:  # type: ignore[attr-defined]
            self.report()

    def pause(self) -> None:
        """Stops the clock until the next batch, and reports. Every rank must call it."""
        self.stopwatch.stop(self._module.device)
        self.report()

    def report(self) -> None:
        """Logs the steps since the last report. Every rank must call it."""
        trainer = self._module.trainer
        if not self._losses or trainer.global_step == self._reported_step:
            return
        steps = trainer.global_step - self._reported_step
        losses = trainer.strategy.reduce(torch.stack(self._losses), reduce_op="mean").cpu()
        is_sound = losses < _HOPELESS_LOSS  # false for NaN too
        if not is_sound.all():
            first_batch = int(is_sound.int().argmin())
            raise self._module.diverged(self._reported_step + first_batch // trainer.accumulate_grad_batches + 1)

        loss = float(losses.sum()) / steps  # Lightning has divided each by the batches in a step
        metrics = self.metrics(loss, steps / (self.seconds - self._reported_seconds))
        for logger in trainer.loggers:
            logger.log_metrics(metrics, self.logged_step())
        trainer.callback_metrics["train/loss"] = torch.tensor(loss)
        self._losses.clear()
        self._reported_step = trainer.global_step
        self._reported_seconds = self.seconds
        self._show(steps, loss=f"{loss:.3f}")

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.pause()

    def on_validation_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # Lightning takes a metric called "step" as the place of the whole row.
        pl_module.log_dict({"step": float(trainer.global_step), **self._clock()})

    on_test_epoch_end = on_validation_epoch_end

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if "val/error" in trainer.callback_metrics:
            self._show(0, val_error=f"{trainer.callback_metrics['val/error']:.2f}%")

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self.pause()
        self._close_bar()

    def on_exception(self, *_: Any) -> None:
        self._close_bar()

    def on_save_checkpoint(self, trainer: pl.Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint["seconds"] = {"train": self.seconds, "setup": self._module.setup_seconds}

    def on_load_checkpoint(self, trainer: pl.Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        self.stopwatch.add(checkpoint["seconds"]["train"] + checkpoint["seconds"]["setup"])
        self._module.setup_seconds = checkpoint["seconds"]["setup"]

    def _clock(self) -> dict[str, float]:
        return {"epoch": self._module.global_step / self.steps_per_epoch, "train_seconds": max(0.0, self.seconds)}

    def _show(self, steps: int, **figures: str) -> None:
        if self._bar is not None:
            self._shown |= figures
            self._bar.set_postfix(self._shown, refresh=False)
            self._bar.update(steps)

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


class StageMonitor(Monitor):
    """For a stage before the classifier. It logs one loss, such as `tv/5-words/loss`, against `tv/update`."""

    def __init__(self, title: str, metric: str, steps: int) -> None:
        super().__init__(title, steps)
        self.metric = metric

    def metrics(self, loss: float, steps_per_second: float) -> dict[str, float]:
        return {self.metric: loss, f"{self.metric.partition('/')[0]}/update": self._module.global_step}

    def logged_step(self) -> None:
        return None

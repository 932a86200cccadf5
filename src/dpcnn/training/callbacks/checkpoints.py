"""Writes `last.ckpt`: after the first epoch, then by the clock, and when the job is told to stop."""

import signal
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from dpcnn.errors import StoppedError
from dpcnn.storage import staged
from dpcnn.training.stepping import SteppingModule

FORMAT_VERSION = 1
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_RANKS_AGREE_EVERY = 10  # updates


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own stages the file in the temporary folder, and the move from there may be a plain copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with staged(Path(path)) as draft:
            torch.save(checkpoint | {"format_version": FORMAT_VERSION}, draft)


class SaveLast(pl.Callback):
    """Saves only just before an update, when all that went before, validation included, is complete."""

    def __init__(self, path: Path, every_seconds: float) -> None:
        self.path, self.every_seconds = path, every_seconds
        self._signal = 0

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # Lightning's own handler exits with status 0, and can hang under DDP. It restores the earlier ones at the end.
        for number in _STOP_SIGNALS:
            signal.signal(number, self._note)
        self._saved_at = time.monotonic()

    def _note(self, number: int, frame: Any) -> None:
        self._signal = number

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        stop, due = self._signal, time.monotonic() - self._saved_at >= self.every_seconds
        if trainer.world_size > 1:
            if batch_idx % _RANKS_AGREE_EVERY:
                return
            votes = torch.tensor([stop, due], device=pl_module.device)
            stop, due = trainer.strategy.reduce(votes, reduce_op="max").tolist()
        if stop or due or (trainer.current_epoch == 1 and batch_idx == 0):
            self._save(trainer, pl_module)
        if stop:
            raise StoppedError(stop)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._save(trainer, pl_module)
        if trainer.strategy.reduce_boolean_decision(bool(self._signal), all=False):
            raise StoppedError(self._signal or signal.SIGTERM)

    def _save(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        assert isinstance(module, SteppingModule)
        module.stopwatch.stop(module.device)
        module.flush()  # a diverged state must not replace a sound one
        trainer.save_checkpoint(self.path, weights_only=False)
        self._saved_at = time.monotonic()

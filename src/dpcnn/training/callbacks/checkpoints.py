"""Writes `last.ckpt`: after the first epoch, then by the clock, and when the job is told to stop."""

import signal
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from dpcnn.errors import InputError, StoppedError
from dpcnn.storage import staged
from dpcnn.training.callbacks.monitor import Monitor
from dpcnn.training.engine import signals
from dpcnn.training.schedules import Length

FORMAT_VERSION = 2
_RANKS_AGREE_EVERY = 10  # steps


class AtomicCheckpointIO(TorchCheckpointIO):
    """Writes a checkpoint whole or not at all. Lightning's own moves it from the temporary folder, maybe by copying."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with staged(Path(path)) as draft, draft.open("wb") as file:
            torch.save(checkpoint | {"format_version": FORMAT_VERSION}, file)


def steps_done(path: Path) -> int:
    """The number of steps that a checkpoint has done; 0 if there is none."""
    if not path.exists():
        return 0
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # the kind depends on where the damage is
        raise InputError(f"{path} is damaged ({type(error).__name__}). Delete it to start the run again.") from None
    if checkpoint["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer dpcnn. Upgrade dpcnn.")
    return checkpoint["global_step"]


class SaveLast(pl.Callback):
    """Saves only just before a step, when all that went before, validation included, is complete."""

    def __init__(self, path: Path, every_seconds: float, length: Length, monitor: Monitor) -> None:
        self.path = path
        self.every_seconds = every_seconds
        self.length = length
        self.monitor = monitor
        self._signal = 0

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        signals.handle_with(self._note)
        self._saved_at = time.monotonic()

    def _note(self, number: int, frame: Any) -> None:
        self._signal = number

    def on_train_batch_start(self, trainer: pl.Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        step_of_epoch, batches_into_step = divmod(batch_idx, self.length.batches_per_step)
        if batches_into_step:
            return
        stop = self._signal
        due = time.monotonic() - self._saved_at >= self.every_seconds
        if trainer.world_size > 1:
            if step_of_epoch % _RANKS_AGREE_EVERY:
                return
            votes = torch.tensor([stop, due], device=pl_module.device)
            stop, due = trainer.strategy.reduce(votes, reduce_op="max").tolist()
        if stop or due or (trainer.current_epoch == 1 and batch_idx == 0):
            self._save(trainer)
        if stop:
            raise StoppedError(stop, saved=True)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._save(trainer)
        signals.handle_with(signals.raise_stopped)
        if trainer.strategy.reduce_boolean_decision(bool(self._signal), all=False):
            raise StoppedError(self._signal or signal.SIGTERM, saved=True)

    def on_load_checkpoint(self, trainer: pl.Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        _rewind_to_last_step(checkpoint, self.length)
        # Format 1 kept a graph's options in the optimiser.
        for group in checkpoint["optimizer_states"][0]["param_groups"]:
            if "capturable" in group:
                group["capturable"] = False

    def _save(self, trainer: pl.Trainer) -> None:
        self.monitor.pause()  # raises if the run has diverged, so such a state never replaces a sound one
        trainer.save_checkpoint(self.path, weights_only=False)
        self._saved_at = time.monotonic()


def _rewind_to_last_step(checkpoint: dict[str, Any], length: Length) -> None:
    """Sets Lightning's loop counters to just after the last step.

    As saved, they may count a batch that was fetched and not trained on, or a whole epoch that a limit cut short. And
    format 1 counted its steps under manual optimisation.
    """
    steps = checkpoint["global_step"]
    epoch, steps_into_epoch = divmod(steps, length.steps_per_epoch)
    batches_into_epoch = steps_into_epoch * length.batches_per_step
    loop = checkpoint["loops"]["fit_loop"]

    def set_counts(progress: dict[str, Any], total: int, current: int) -> None:
        progress["total"] = dict.fromkeys(progress["total"], total)
        progress["current"] = dict.fromkeys(progress["current"], current)

    batches = loop["epoch_loop.batch_progress"]
    set_counts(batches, epoch * length.batches_per_epoch + batches_into_epoch, batches_into_epoch)
    batches["is_last_batch"] = False
    set_counts(loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"]["step"], steps, steps_into_epoch)
    epochs = {"ready": epoch + 1, "started": epoch + 1, "processed": epoch, "completed": epoch}
    loop["epoch_progress"] = {"total": epochs, "current": dict(epochs)}

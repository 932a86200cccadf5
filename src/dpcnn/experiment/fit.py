"""Trains a classifier from its checkpoint, if it has one, to its best state, and tests that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger

from dpcnn.config.schema import Settings
from dpcnn.config.targets import instantiate
from dpcnn.console import say
from dpcnn.errors import InputError
from dpcnn.experiment.run_folder import RunFolder
from dpcnn.experiment.trials import pruning_rule
from dpcnn.model.compute import kernels_apply, tokens_per_pass
from dpcnn.tables.settings import as_list
from dpcnn.training.callbacks.best import KeepBest
from dpcnn.training.callbacks.checkpoints import AtomicCheckpointIO, SaveLast
from dpcnn.training.callbacks.monitor import Monitor
from dpcnn.training.callbacks.seeding import SeedEachBatch
from dpcnn.training.datamodule import CorpusDataModule
from dpcnn.training.engine.graphed_strategy import FixedBatch
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.module import ClassifierModule
from dpcnn.training.schedules import Length, plan_length


@dataclass
class Fitted:
    best: KeepBest
    steps: int
    steps_per_epoch: int
    seconds: float
    path: str  # which code ran


class _SayPath(pl.Callback):
    """Says how the run computes, once its first step has shown that."""

    def __init__(self) -> None:
        self.path = ""

    def on_train_batch_end(self, trainer: pl.Trainer, pl_module: Any, *_: Any) -> None:
        if not self.path:
            self.path = _path_of(trainer, pl_module)
            devices = f"{trainer.world_size} × {pl_module.device.type}"
            say(f"Training for {pl_module.schedule.steps:,} updates on {devices}: {self.path}")

    def on_train_end(self, trainer: pl.Trainer, pl_module: Any) -> None:
        self.path = _path_of(trainer, pl_module)


def fit(
    settings: Settings,
    module: ClassifierModule,
    data: CorpusDataModule,
    ranks: Ranks,
    folder: RunFolder,
    callbacks: Sequence[pl.Callback],
    loggers: Sequence[Logger],
) -> Fitted:
    """Afterwards `module` holds its best state and that state's test, unless the run was pruned."""
    length = plan_length(settings.recipe, settings.trainer, data.batches_per_epoch)
    documents_per_epoch = min(len(data.train), length.batches_per_epoch * data.batch_size)
    monitor = Monitor("Training", length.steps_per_epoch, documents_per_epoch)
    first_eligible_step = module.schedule.first_eligible_step
    if data.soft_labels is not None and settings.recipe.patience is None:
        # A student gains from its pool to the end, while its few validation rows would often pick a lucky early state.
        first_eligible_step = length.steps
    best = KeepBest(data.corpus.text_keys, first_eligible_step, pruning_rule(settings.trial))
    saver = SaveLast(folder.checkpoint, 60 * settings.checkpoint_minutes, length, monitor)
    path = _SayPath()
    if kernels_apply(ranks.device) and not module.network.has_kernels:
        switches = [f"model.{name}" for name in getattr(settings.model, "changed_switches", [])]
        say(f"The Triton kernels do not cover {' or '.join(switches) or 'this network'}, so the portable path is used.")

    arguments = _trainer_arguments(settings, length, callbacks, folder)
    share = arguments.get("limit_val_batches")
    if isinstance(share, float) and 0 < share < 1:  # Lightning refuses a share that comes to no batch
        batches = len(data.corpus.documents.groups(data.val, tokens_per_pass(ranks.device))) / ranks.count
        arguments["limit_val_batches"] = math.ceil(share * batches)
    trainer = ranks.trainer(
        [saver, SeedEachBatch(settings.seed), path, monitor, best, *callbacks],
        fix_batch=FixedBatch(min(data.batch_size, len(data.train)), data.usual_batch_limit()),
        plugins=[AtomicCheckpointIO(), *as_list(arguments.pop("plugins", None))],
        precision=ranks.precision(prefers_bfloat16=module.network.prefers_bfloat16),
        logger=list(loggers),
        **arguments,
    )
    trainer.fit(module, data, ckpt_path=saver.path if saver.path.exists() else None, weights_only=True)
    steps = trainer.global_step

    # A callback may have changed the weights since they were last validated, as weight averaging does.
    if not best.pruned and (best.validated_at != steps or not (best.best and best.held_out) or callbacks):
        trainer.limit_val_batches = trainer.limit_val_batches or 1.0
        trainer.validate(module, data, verbose=False)
    if not best.pruned:
        best.restore(module)
        if len(data.corpus.test):
            trainer.test(module, data, verbose=False)
    return Fitted(best, steps, length.steps_per_epoch, monitor.seconds, path.path or _path_of(trainer, module))


def _trainer_arguments(
    settings: Settings, length: Length, callbacks: Sequence[pl.Callback], folder: RunFolder
) -> dict[str, Any]:
    """What the run needs, and over that the user's own."""
    own = instantiate(settings.trainer.arguments, "trainer")
    interval = own.get("val_check_interval")
    if isinstance(interval, int) and interval > length.batches_per_epoch and own.get("check_val_every_n_epoch", 1):
        raise InputError(
            f"trainer.val_check_interval={interval} is over an epoch's {length.batches_per_epoch:,} batches. "
            "To count across epochs, add trainer.check_val_every_n_epoch=null."
        )
    for callback in callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
            callback.dirpath = folder.path / "checkpoints"
        if isinstance(callback, EarlyStopping) and length.steps < length.steps_per_epoch:
            callback.strict = False  # the run ends before an epoch's validation gives it a metric
    needed = {
        "max_steps": length.steps,
        "max_epochs": length.epochs,
        "check_val_every_n_epoch": length.epochs_between_validations if interval is None else 1,
        "default_root_dir": folder.path,
        "enable_checkpointing": any(isinstance(callback, Checkpoint) for callback in callbacks),
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
    }
    if "limit_train_batches" in own:
        own["limit_train_batches"] = length.batches_per_epoch
    return needed | own


def _path_of(trainer: pl.Trainer, module: ClassifierModule) -> str:
    is_graphed = getattr(trainer.strategy, "has_replayed", False)
    return f"{module.compute}, CUDA graph" if is_graphed else str(module.compute)

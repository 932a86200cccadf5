"""Trains a classifier from its checkpoint, if it has one, to its best state, and tests that."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from pytorch_lightning.loggers import Logger

from dpcnn.errors import InputError
from dpcnn.training.callbacks.best import KeepBest
from dpcnn.training.callbacks.checkpoints import FORMAT_VERSION, AtomicCheckpointIO, SaveLast
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.module import ClassifierModule, Evaluation
from dpcnn.training.schedules import epochs_between_validations


def checkpoint_update(path: Path) -> int:
    """The number of updates that the checkpoint has done; 0 if there is none."""
    if not path.exists():
        return 0
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # the kind depends on where the damage is
        raise InputError(f"{path} is damaged ({type(error).__name__}). Delete it to start the run again.") from None
    if checkpoint["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer dpcnn. Upgrade dpcnn.")
    return checkpoint["global_step"]


def fit(
    module: ClassifierModule, ranks: Ranks, best: KeepBest, saver: SaveLast, loggers: Sequence[Logger]
) -> tuple[int, Evaluation | None]:
    """The number of updates done, and the best state's evaluation, unless the run was pruned."""
    data, updates = module.data, module.schedule.updates
    epochs = math.ceil(updates / data.updates_per_epoch)
    trainer = ranks.trainer(
        plugins=(AtomicCheckpointIO(),),
        callbacks=[best, saver],
        logger=list(loggers),
        max_steps=updates,
        check_val_every_n_epoch=epochs_between_validations(epochs),
    )
    trainer.fit(module, data, ckpt_path=saver.path if saver.path.exists() else None, weights_only=True)
    done = trainer.global_step
    if best.validated_at != done or not (best.pruned or best.best):
        trainer.validate(module, data, verbose=False)
    if best.pruned:
        return done, None
    best.restore(module)
    trainer.test(module, data, verbose=False)
    return done, module.evaluation

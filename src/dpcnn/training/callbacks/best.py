"""Keeps the best validated state, and ends a run that has stopped gaining."""

import math
from collections.abc import Callable
from dataclasses import asdict
from statistics import fmean
from typing import Any

import pytorch_lightning as pl

from dpcnn.inference.scores import Scores
from dpcnn.training.module import ClassifierModule


def _balanced_error(scores: Scores) -> float:
    """The plain error would prefer a state that ignores the rare classes. Macro-F1 is balanced already."""
    if scores.confusion is None:
        return scores.error
    return 100 * (1 - fmean(label.recall for label in scores.labels if label.rows))


class KeepBest(pl.Callback):
    def __init__(self, patience: int | None, should_prune: Callable[[int, float], bool] | None = None) -> None:
        """`should_prune` is asked after each validation, on the first rank, with the epoch and its error."""
        self.patience, self.should_prune = patience, should_prune
        self.best: dict[str, Any] = {}  # its criterion, update, scores, thresholds and weights
        self.last_error = math.inf
        self.validated_at = self.waited = 0
        self.pruned = False

    @property
    def ended_early(self) -> bool:
        return self.pruned or (self.patience is not None and self.waited >= self.patience)

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, ClassifierModule) and pl_module.evaluation
        scores, update = pl_module.evaluation.scores, trainer.global_step
        self.validated_at, self.last_error = update, scores.error
        if pl_module.schedule.is_eligible(update):
            criterion = _balanced_error(scores) if pl_module.recipe.class_weights else scores.error
            lowest = self.best.get("criterion", math.inf)
            self.waited = 0 if criterion < lowest else self.waited + 1
            if criterion <= lowest:  # on a tie the later state is the better trained
                self.best = {
                    "criterion": criterion,
                    "update": update,
                    "scores": asdict(scores),
                    "thresholds": pl_module.thresholds,
                    "weights": {name: value.clone() for name, value in pl_module.network.state_dict().items()},
                }
        if self.should_prune and update < pl_module.schedule.updates:
            verdict = trainer.is_global_zero and self.should_prune(trainer.current_epoch + 1, scores.error)
            self.pruned = trainer.strategy.broadcast(verdict)
        trainer.should_stop |= self.ended_early

    def restore(self, module: ClassifierModule) -> None:
        module.network.load_state_dict(self.best["weights"])
        module.thresholds = self.best["thresholds"]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("best", "last_error", "validated_at", "waited", "pruned")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

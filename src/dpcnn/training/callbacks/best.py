"""Keeps the best validated state, and ends a run that has stopped gaining.

The best of many validations is flattered by having been chosen on them. So the rows are also cut into folds, and each
fold keeps its logits from the state that is best on the other folds. Those give the error that the run reports.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from dpcnn.console import is_main_process
from dpcnn.inference.scores import error_of
from dpcnn.training.evaluation import Evaluation
from dpcnn.training.folds import each_fold
from dpcnn.training.module import ClassifierModule

_STATE = ("best", "held_out", "validated_at", "waited", "pruned")


class KeepBest(pl.Callback):
    def __init__(
        self, text_keys: np.ndarray, first_eligible_step: int, should_prune: Callable[[int, float], bool] | None
    ) -> None:
        """`should_prune` is asked after each validation, on the first rank, with the epoch and its error."""
        self.text_keys = text_keys
        self.first_eligible_step = first_eligible_step
        self.should_prune = should_prune
        self.best: dict[str, Any] = {}  # its criterion, update, thresholds and weights
        self.held_out: dict[str, Any] = {}  # the rows' indices and logits, and each fold's criterion
        self.validated_at = -1
        self.waited = 0
        self.pruned = False

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, ClassifierModule) and pl_module.evaluation
        if trainer.sanity_checking:
            return
        step = trainer.global_step
        is_over = trainer.state.fn != "fit"
        self.validated_at = step
        if step >= self.first_eligible_step or is_over:
            self._consider(pl_module, pl_module.evaluation, step)
        if self.should_prune and step < pl_module.schedule.steps and not is_over:
            error = pl_module.evaluation.scores.error
            verdict = is_main_process() and self.should_prune(trainer.current_epoch + 1, error)
            self.pruned = trainer.strategy.broadcast(verdict)
        trainer.should_stop |= self._has_ended(pl_module)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        assert isinstance(pl_module, ClassifierModule)
        trainer.should_stop |= self._has_ended(pl_module)

    def restore(self, module: ClassifierModule) -> None:
        module.network.load_state_dict(self.best["weights"])
        module.thresholds = self.best["thresholds"]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STATE}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update(state_dict)

    def _has_ended(self, module: ClassifierModule) -> bool:
        patience = module.recipe.patience
        return self.pruned or (patience is not None and self.waited >= patience)

    def _consider(self, module: ClassifierModule, evaluation: Evaluation, step: int) -> None:
        def criterion_on(rows: np.ndarray | slice) -> float:
            chosen = evaluation.answers.chosen[rows]
            return error_of(chosen, evaluation.targets[rows], balanced=module.recipe.class_weights)

        indices = torch.from_numpy(evaluation.indices)
        logits = torch.from_numpy(np.array(evaluation.logits))
        folds = list(each_fold(self.text_keys[evaluation.indices]))
        if not self.held_out or not torch.equal(self.held_out["indices"], indices):
            self.held_out = {"indices": indices, "logits": logits, "criteria": [math.inf] * len(folds)}
        for fold, (own, others) in enumerate(folds):
            criterion = criterion_on(others) if len(others) else 0.0
            if criterion <= self.held_out["criteria"][fold]:
                self.held_out["criteria"][fold] = criterion
                self.held_out["logits"][own] = logits[own]

        criterion = criterion_on(slice(None))
        lowest = self.best.get("criterion", math.inf)
        self.waited = 0 if criterion < lowest else self.waited + 1
        if criterion <= lowest:  # on a tie the later state is the better trained
            weights = {name: value.clone() for name, value in module.network.state_dict().items()}
            self.best = {"criterion": criterion, "update": step, "thresholds": module.thresholds, "weights": weights}

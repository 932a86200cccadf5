"""The LightningModule that trains a classifier."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dpcnn.inference.answers import Answers, to_probabilities, tune_thresholds
from dpcnn.inference.description import Description
from dpcnn.inference.folder import Model, save_model
from dpcnn.inference.scores import score
from dpcnn.model.compute import Compute, scoring_on
from dpcnn.model.network import Network
from dpcnn.text.vocabulary import Vocabulary
from dpcnn.training.batch import Batch
from dpcnn.training.evaluation import Evaluation, RowColumns
from dpcnn.training.loss import LabelLoss
from dpcnn.training.optimizers import make_optimizer
from dpcnn.training.scheduled import ScheduledModule
from dpcnn.training.schedules import Schedule
from dpcnn.training.settings import Recipe


class ClassifierModule(ScheduledModule):
    """Logs `train/loss`, `val/loss`, `val/error`, `val/macro_f1`, `test/error` and `test/macro_f1`."""

    lr_setting = "recipe.lr"

    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        description: Description,
        recipe: Recipe,
        loss: LabelLoss,
        steps: int,
        unseen_labels: Sequence[str] = (),
    ) -> None:
        """The network's weights are left as they are. `steps` is the schedule's length under a Trainer with no limit.

        `unseen_labels` occur only outside training. They have no output, and count as mistakes.
        """
        super().__init__(recipe.lr, Schedule(recipe.schedule, steps), recipe.clip_norm)
        self.network = network
        self.vocabulary = vocabulary
        self.description = description
        self.recipe = recipe
        self.loss = loss
        self.all_labels = [*description.labels, *unseen_labels]
        self.thresholds = description.thresholds  # of multi-label data. Each validation tunes them
        self.evaluation: Evaluation | None = None  # the latest validation or test
        self._rows = RowColumns()

    def forward(self, batch: Batch) -> Tensor:
        """[documents, labels] Logits in float32, as prediction computes them."""
        compute = self.compute._replace(dtype=torch.float32)
        with scoring_on(self.device, compute), torch.autocast(self.device.type, enabled=False):
            return self.network(batch.ids, batch.lengths, compute)

    def batch_loss(self, batch: Batch) -> Tensor:
        ids = batch.ids
        if self.recipe.word_dropout:  # every input is made from these ids, so the word is hidden from them all
            ids = ids * (torch.rand(ids.shape, device=ids.device) >= self.recipe.word_dropout)
        logits = self.network(ids, batch.lengths, self.compute)
        return self.loss(logits, batch.targets) @ batch.weights

    def make_optimizer(self) -> torch.optim.Optimizer:
        decayed = self.network.decayed_parameters()
        decayed_ids = set(map(id, decayed))
        others = [parameter for parameter in self.network.parameters() if id(parameter) not in decayed_ids]
        return make_optimizer(self.recipe, decayed, others)

    def trial_forward(self, batch: Batch) -> Callable[[Compute], Tensor] | None:
        if not self.network.has_kernels:
            return None
        return lambda compute: self.network(batch.ids, batch.lengths, compute)

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits = self._logits(batch)
        columns = {"logits": logits, "targets": batch.targets, "losses": self.loss(logits, batch.targets)}
        self._rows.add(batch.indices, **{name: column.cpu().numpy() for name, column in columns.items()})
        return logits

    def on_validation_epoch_end(self) -> None:
        rows = self._rows.gather(self.trainer.world_size)
        probabilities = to_probabilities(rows["logits"], self.loss.multilabel)
        if self.loss.multilabel and not self.trainer.sanity_checking:
            self.thresholds = tune_thresholds(probabilities, rows["targets"])
        self._report("val", rows, Answers.of(probabilities, self.thresholds))
        self.log("val/loss", float(rows["losses"].mean()))

    def test_step(self, batch: Batch, batch_idx: int) -> Tensor:
        logits = self._logits(batch)
        answers = Answers.of(to_probabilities(logits.cpu().numpy(), self.loss.multilabel), self.thresholds)
        self._rows.add(batch.indices, targets=batch.targets.cpu().numpy(), **vars(answers))
        return logits

    def on_test_epoch_end(self) -> None:
        rows = self._rows.gather(self.trainer.world_size)
        self._report("test", rows, Answers(rows["chosen"], rows["confidence"]))

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """[documents, labels] Probabilities."""
        return torch.from_numpy(to_probabilities(self._logits(batch).cpu().numpy(), self.loss.multilabel))

    def on_validation_start(self) -> None:
        if self.trainer.world_size > 1:  # BatchNorm's statistics differ by rank, and the first rank's are saved
            for name, statistic in self.network.named_buffers():
                if "running" in name:
                    torch.distributed.broadcast(statistic, 0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["thresholds"] = self.thresholds

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.thresholds = checkpoint.get("thresholds", self.thresholds)

    @property
    def model(self) -> Model:
        """What `save` writes. Its network is this module's own, not a copy."""
        return Model(self.network, replace(self.description, thresholds=self.thresholds), self.vocabulary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes a model folder. In a job with several ranks, only the first does."""
        if self.global_rank == 0:
            save_model(Path(folder).expanduser(), self.model)

    def _logits(self, batch: Batch) -> Tensor:
        self.try_kernels(batch)
        return self(batch)

    def _report(self, stage: str, rows: dict[str, np.ndarray], answers: Answers) -> None:
        if not np.isfinite(answers.confidence).all():
            raise self.diverged(self.global_step)
        scores = score(answers, rows["targets"], self.all_labels)
        self.evaluation = Evaluation(rows["indices"], rows["targets"], answers, scores, rows.get("logits"))
        self.log(f"{stage}/error", scores.error, prog_bar=True)
        self.log(f"{stage}/macro_f1", scores.macro_f1)
        if scores.roc_auc is not None:
            self.log(f"{stage}/roc_auc", scores.roc_auc)

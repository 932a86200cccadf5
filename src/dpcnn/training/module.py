"""The LightningModule that trains a classifier."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dpcnn.inference.answers import Answers, tune_thresholds
from dpcnn.inference.classifier import to_probabilities
from dpcnn.inference.scores import Scores, score
from dpcnn.model.compute import Compute, scoring_on
from dpcnn.model.network import Network
from dpcnn.training.datamodule import Batch, CorpusDataModule
from dpcnn.training.loss import LabelLoss
from dpcnn.training.schedules import Schedule
from dpcnn.training.settings import Recipe
from dpcnn.training.stepping import SteppingModule


@dataclass
class Evaluation:
    numbers: np.ndarray  # [rows] of the corpus's documents
    probabilities: np.ndarray  # [rows, labels]
    thresholds: list[float] | None
    scores: Scores


class ClassifierModule(SteppingModule):
    rate_setting = "recipe.lr"

    def __init__(
        self,
        network: Network,
        data: CorpusDataModule,
        recipe: Recipe,
        schedule: Schedule,
        compute: Compute,
        graphed: bool,
    ) -> None:
        super().__init__("Training", schedule, compute, graphed, data.seed)
        self.network, self.data, self.recipe, self.clip_norm = network, data, recipe, recipe.clip_norm
        self.loss = LabelLoss(data.corpus, recipe)
        self.thresholds: list[float] | None = None
        self.evaluation: Evaluation | None = None  # the latest
        self._outputs: list[tuple[np.ndarray, np.ndarray]] = []
        self._graph_batch: Batch | None = None
        self._shown: dict[str, str] = {}

        network.initialize()
        if data.corpus.multilabel and not recipe.class_weights:  # or the first updates only learn that labels are rare
            network.output_bias.data.copy_(self.loss.prior_logits)

    def make_optimizer(self, rate: float | Tensor) -> torch.optim.Optimizer:
        decayed = self.network.decayed_parameters()
        others = [weight for weight in self.network.parameters() if all(weight is not other for other in decayed)]
        groups: list[dict[str, Any]] = [
            {"params": decayed, "weight_decay": self.recipe.weight_decay},
            {"params": others},
        ]
        if self.recipe.optimizer == "adam":
            return torch.optim.Adam(groups, rate, (self.recipe.momentum, 0.999), fused=True, capturable=self.graphed)
        return torch.optim.SGD(groups, rate, self.recipe.momentum, fused=True)

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.graphed:
            size = min(self.data.batch_size, len(self.data.corpus.train))
            packed = torch.zeros(2 * size + self.data.usual_batch_limit(), dtype=torch.int32, device=self.device)
            self._graph_batch = Batch(packed, size)

    def training_step(self, batch: Batch) -> None:
        fixed = self._graph_batch
        if fixed and len((batch := batch.filled_to(fixed.documents)).packed) <= len(fixed.packed):
            fixed.packed[: len(batch.packed)].copy_(batch.packed, non_blocking=True)
            self.update(lambda: self._batch_loss(fixed), replayable=True)
        else:  # no graph, or the rare batch that does not fit it
            self.update(lambda: self._batch_loss(batch.to(self.device)))

    def _batch_loss(self, batch: Batch) -> Tensor:
        numbers, lengths, ids = batch.unpack()
        if self.recipe.word_dropout:  # every input is made from these ids, so the word is hidden from them all
            ids = ids * (torch.rand(ids.shape, device=ids.device) >= self.recipe.word_dropout)
        return self.loss(self.network(ids, lengths, self.compute), numbers) * batch.weight

    def report(self, loss: float, rate: float, updates_per_second: float) -> None:
        speed = updates_per_second * len(self.data.corpus.train) / self.data.updates_per_epoch
        self._record({"train/loss": loss, "train/lr": rate, "train/documents_per_second": speed}, loss=f"{loss:.3f}")

    def _record(self, metrics: dict[str, float], **shown: str) -> None:
        clock = {"epoch": self.global_step / self.data.updates_per_epoch, "train_seconds": self.stopwatch.seconds}
        self.log_now(metrics | clock, self.global_step)
        if self.trainer.state.fn == "fit":
            self._shown |= shown
            self.bar.set_postfix(self._shown, refresh=False)

    def on_validation_start(self) -> None:
        self.stopwatch.stop(self.device)
        if self.trainer.state.fn == "fit":
            self.flush()
        if self.trainer.world_size > 1:  # BatchNorm's statistics differ by rank, and the first rank's are saved
            for name, statistic in self.network.named_buffers():
                if "running" in name:
                    torch.distributed.broadcast(statistic, 0)

    def validation_step(self, batch: Batch) -> None:
        _, lengths, ids = batch.to(self.device).unpack()
        with scoring_on(self.device):  # in float32, as prediction will
            logits = self.network(ids, lengths, self.compute._replace(dtype=torch.float32))
        probabilities = to_probabilities(logits, self.data.corpus.multilabel)
        self._outputs.append((batch.unpack()[0].numpy(), probabilities.cpu().numpy()))

    def test_step(self, batch: Batch) -> None:
        self.validation_step(batch)

    def on_validation_epoch_end(self) -> None:
        scores = self._evaluate(tune=self.data.corpus.multilabel)
        metrics = {"val/error": scores.error, "val/macro_f1": scores.macro_f1}
        auc = {} if scores.roc_auc is None else {"val/roc_auc": scores.roc_auc}
        self._record(metrics | auc, val_error=f"{scores.error:.2f}%")

    def on_test_epoch_end(self) -> None:
        self._evaluate(tune=False)

    def _evaluate(self, tune: bool) -> Scores:
        by_rank, self._outputs = [self._outputs] * self.trainer.world_size, []
        if self.trainer.world_size > 1:
            torch.distributed.all_gather_object(by_rank, by_rank[0])
        outputs = [output for outputs in by_rank for output in outputs]
        numbers, first = np.unique(np.concatenate([numbers for numbers, _ in outputs]), return_index=True)
        probabilities = np.concatenate([probabilities for _, probabilities in outputs])[first]
        if not math.isfinite(probabilities.sum()):
            raise self.diverged(self.global_step)

        corpus = self.data.corpus
        if tune:
            self.thresholds = tune_thresholds(probabilities, corpus.targets[numbers])
        scores = score(
            Answers.of(probabilities, self.thresholds), corpus.targets[numbers], corpus.labels + corpus.unseen_labels
        )
        self.evaluation = Evaluation(numbers, probabilities, self.thresholds, scores)
        return scores

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["seconds"] = {"train": self.stopwatch.seconds, "setup": self.setup_seconds}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.stopwatch.add(checkpoint["seconds"]["train"])
        self.setup_seconds = checkpoint["seconds"]["setup"]
        for saved in checkpoint["optimizer_states"][0]["param_groups"]:
            if "capturable" in saved:  # the run may go on with another device
                saved["capturable"] = self.graphed

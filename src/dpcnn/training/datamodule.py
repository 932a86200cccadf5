"""The DataModule that serves every dataset, as packed batches."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import pytorch_lightning as pl
import torch

from dpcnn.data.corpus import Corpus
from dpcnn.errors import InputError
from dpcnn.model.compute import tokens_per_pass
from dpcnn.training.batch import Batch, Batches, ResumableBatches
from dpcnn.training.soft_labels import SoftLabels

_MOST_VALIDATION_LOGITS = 10_000_000


class CorpusDataModule(pl.LightningDataModule):
    def __init__(
        self, corpus: Corpus, model_ids: np.ndarray, batch_size: int, seed: int, soft_labels: SoftLabels | None = None
    ) -> None:
        """`model_ids` maps the corpus's word ids to the model's. `batch_size` is over all ranks together.

        With `soft_labels`, it trains on those and on their rows.
        """
        super().__init__()
        self.corpus = corpus
        self.model_ids = model_ids
        self.batch_size = batch_size
        self.seed = seed
        self.soft_labels = soft_labels
        self.train = soft_labels.indices if soft_labels else corpus.train
        self.val = _within_memory(corpus.val, len(corpus.labels))
        self._epochs_without_trainer = itertools.count()

    @property
    def batches_per_epoch(self) -> int:
        return math.ceil(len(self.train) / self.batch_size)

    def usual_batch_limit(self) -> int:
        """A number of tokens that few batches exceed."""
        lengths = self.corpus.documents.lengths[self.train]
        return int(self.batch_size * lengths.mean() + 3.5 * math.sqrt(self.batch_size) * lengths.std()) + 1

    def train_dataloader(self) -> Batches:
        return ResumableBatches(self.batches_per_epoch, self._rest_of_epoch)

    def val_dataloader(self) -> Batches:
        return self._each_once(self.val)

    def test_dataloader(self) -> Batches:
        if not len(self.corpus.test):
            raise InputError("This dataset has no test rows. Add dataset.test=FILE.")
        return self._each_once(self.corpus.test)

    def predict_dataloader(self) -> Batches:
        """The test rows, or the validation rows if there are none."""
        return self._each_once(self.corpus.test if len(self.corpus.test) else self.corpus.val)

    def _rest_of_epoch(self) -> Iterator[Batch]:
        """A batch depends on the seed, the epoch and its place alone, so a run resumes anywhere on any ranks."""
        if self.trainer is not None and self.trainer.training:
            epoch = self.trainer.current_epoch
            done = self.trainer.fit_loop.epoch_loop.batch_progress.current.ready
        else:
            epoch = next(self._epochs_without_trainer)
            done = 0
        rank, ranks = self._rank_and_count()
        order = np.random.default_rng([self.seed, epoch]).permutation(self.train)
        for start in range(done * self.batch_size, len(order), self.batch_size):
            indices = order[start : start + self.batch_size]
            own = indices[rank::ranks]
            if len(own):  # DDP averages over ranks, whose shares may be unequal
                yield self._pack(own, ranks / len(indices), self.soft_labels)
            else:
                yield self._pack(indices[:1], 0.0, self.soft_labels)

    def _each_once(self, indices: np.ndarray) -> Batches:
        rank, ranks = self._rank_and_count()
        groups = self.corpus.documents.groups(indices, tokens_per_pass(self._device()))
        # Lightning skips the loop on a rank with no batch. Results go by document, so a repeat is harmless.
        own = groups[rank::ranks] or [indices[:1]]
        return Batches(len(own), lambda: (self._pack(group, 1 / len(group)) for group in own))

    def _pack(self, indices: np.ndarray, weight: float, soft_labels: SoftLabels | None = None) -> Batch:
        documents = self.corpus.documents.take(indices)
        weights = np.full(len(indices), weight, np.float32)
        targets = soft_labels.take(indices) if soft_labels else self.corpus.targets[indices]
        arrays = (self.model_ids.take(documents.ids), documents.lengths, targets, weights)
        tensors = [torch.from_numpy(array) for array in arrays]
        if self._device().type == "cuda":
            tensors = [tensor.pin_memory() for tensor in tensors]
        return Batch(tensors[0], tensors[1], tensors[2], tensors[3], indices)

    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def _rank_and_count(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)


def _within_memory(indices: np.ndarray, labels: int) -> np.ndarray:
    """The validation rows whose logits are kept: all, or with thousands of labels a random part."""
    most = max(1, _MOST_VALIDATION_LOGITS // labels)
    if len(indices) <= most:
        return indices
    return np.sort(np.random.default_rng(0).choice(indices, most, replace=False))

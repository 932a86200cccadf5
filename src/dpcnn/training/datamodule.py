"""Packed batches of a corpus, and the DataModule that serves every dataset."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from dpcnn.console import progress
from dpcnn.data.corpus import Corpus
from dpcnn.model.compute import tokens_per_pass


@dataclass
class Batch:
    """One tensor, so that it reaches a GPU in one copy."""

    packed: Tensor  # int32: each document's number, then each one's length, then the word ids
    documents: int
    weight: float = 1.0  # of this rank's mean loss

    def unpack(self) -> tuple[Tensor, Tensor, Tensor]:
        """Numbers, lengths and ids."""
        count = self.documents
        return self.packed[:count], self.packed[count : 2 * count], self.packed[2 * count :]

    def filled_to(self, documents: int) -> "Batch":
        """With empty documents, numbered -1, that the loss ignores."""
        if documents == self.documents:
            return self
        (numbers, lengths, ids), ones = self.unpack(), torch.ones(documents - self.documents, dtype=torch.int32)
        return Batch(torch.cat([numbers, -ones, lengths, ones, ids, 0 * ones]), documents, self.weight)

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.packed.to(device, non_blocking=device.type == "cuda"), self.documents, self.weight)


@dataclass
class Batches:
    """Lightning would take a plain list for many loaders."""

    count: int
    generate: Callable[[], Iterator[Batch | int]]

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch | int]:
        return self.generate()


class CorpusDataModule(pl.LightningDataModule):
    trainer: pl.Trainer

    def __init__(self, corpus: Corpus, model_ids: np.ndarray, batch_size: int, seed: int) -> None:
        """`model_ids` maps the corpus's word ids to the model's."""
        super().__init__()
        self.corpus, self.model_ids, self.batch_size, self.seed = corpus, model_ids, batch_size, seed
        self.updates_per_epoch = math.ceil(len(corpus.train) / batch_size)

    def usual_batch_limit(self) -> int:
        """A number of tokens that few batches exceed."""
        lengths = self.corpus.documents.lengths[self.corpus.train]
        return int(self.batch_size * lengths.mean() + 3.5 * math.sqrt(self.batch_size) * lengths.std()) + 1

    def train_dataloader(self) -> Batches:
        return Batches(self.updates_per_epoch, self._rest_of_epoch)

    def val_dataloader(self) -> Batches:
        return self._each_once(self.corpus.val)

    def test_dataloader(self) -> Batches:
        """With no test rows, the best state's mistakes are shown on the validation rows."""
        return self._each_once(self.corpus.test if len(self.corpus.test) else self.corpus.val)

    def _rest_of_epoch(self) -> Iterator[Batch]:
        """A batch depends on the seed and the update's number alone, so a run resumes anywhere on any ranks."""
        epoch, done = divmod(self.trainer.global_step, self.updates_per_epoch)
        order = np.random.default_rng([self.seed, epoch]).permutation(self.corpus.train)
        rank, ranks = self.trainer.global_rank, self.trainer.world_size
        for start in range(done * self.batch_size, len(order), self.batch_size):
            numbers = order[start : start + self.batch_size]
            own = numbers[rank::ranks]  # DDP averages over ranks, and they may hold unequal shares or none
            yield self._pack(own if len(own) else numbers[:1], ranks * len(own) / len(numbers))

    def _each_once(self, numbers: np.ndarray) -> Batches:
        groups = self.corpus.documents.groups(numbers, tokens_per_pass(self.trainer.strategy.root_device))
        # Lightning skips the loop on a rank with no batch. Results go by document number, so a repeat is harmless.
        own = groups[self.trainer.global_rank :: self.trainer.world_size] or [numbers[:1]]
        return Batches(
            len(own), lambda: map(self._pack, progress("Scoring", len(own), " batches", iterable=own, leave=False))
        )

    def _pack(self, numbers: np.ndarray, weight: float = 1.0) -> Batch:
        documents = self.corpus.documents.take(numbers)
        pinned = self.trainer.strategy.root_device.type == "cuda"
        packed = torch.empty(2 * len(numbers) + len(documents.ids), dtype=torch.int32, pin_memory=pinned)
        np.concatenate([numbers, documents.lengths, self.model_ids.take(documents.ids)], out=packed.numpy())
        return Batch(packed, len(numbers), weight)

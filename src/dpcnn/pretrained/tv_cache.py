"""Gets a corpus's tv-embeddings from the cache, training those that are missing."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning.loggers import Logger
from torch import Tensor

from dpcnn.console import say
from dpcnn.data.corpus import Corpus
from dpcnn.model.architecture import TvView
from dpcnn.pretrained.settings import TvSettings
from dpcnn.pretrained.tv import TvModule, TvText
from dpcnn.storage import cached, digest
from dpcnn.text.documents import Documents
from dpcnn.text.ngrams import BASE, frequent_ngrams
from dpcnn.text.stop_words import is_stop_word
from dpcnn.text.vocabulary import Vocabulary, most_frequent
from dpcnn.training.callbacks.monitor import StageMonitor
from dpcnn.training.callbacks.seeding import SeedEachBatch
from dpcnn.training.engine.ranks import Ranks

_VERSION = 1  # raise it when the same text and settings would give other embeddings
_NOT_IN_A_KEY = ("name", "sizes", "inputs", "path")  # each embedding has an entry of its own


class TvEmbeddings:
    """A corpus's tv-embeddings. They see its training documents and its unlabelled ones, and no others."""

    def __init__(self, corpus: Corpus, settings: TvSettings) -> None:
        self.settings = settings
        indices = np.concatenate([corpus.train, corpus.unlabeled])
        counts = corpus.pretraining_word_counts
        # No n-gram is commoner than its words, so the list need be no longer than the n-grams'.
        in_ngrams = min(settings.ngrams, int((counts[1:] >= settings.min_count).sum()), BASE - 1)
        self.vocabulary = Vocabulary(most_frequent(corpus.words, counts, max(settings.words, in_ngrams)))
        self._corpus = corpus
        self._indices = indices
        self._own_ids = self.vocabulary.lookup(corpus.words)

        content = hashlib.sha256(corpus.documents.lengths[indices].data)
        for chunk in corpus.documents.chunks(indices):
            content.update(self._own_ids.take(chunk.ids).data)
        self._text_key = digest(_VERSION, content.hexdigest(), self.vocabulary.words)

    def tables(self, ranks: Ranks, loggers: Sequence[Logger]) -> dict[str, Tensor]:
        """The embeddings' tables, named as `FrozenInputs` takes them."""
        shared = {name: value for name, value in asdict(self.settings).items() if name not in _NOT_IN_A_KEY}
        if self.settings.span == 1:  # format 1 had no such setting, and its entries keep their keys
            del shared["span"]
        tables = {"ngram_keys": self.ngram_keys}
        for view in self.settings.views:
            train = partial(self._train, view, ranks, loggers)
            tables |= ranks.cached_tensors("tv", digest(self._text_key, shared, view), train)
        return tables

    @cached_property
    def _documents(self) -> Documents:
        lengths = self._corpus.documents.lengths[self._indices]
        ids = np.empty(lengths.sum(), np.int32)
        end = 0
        for chunk in self._corpus.documents.chunks(self._indices):
            ids[end : end + len(chunk.ids)] = self._own_ids.take(chunk.ids)
            end += len(chunk.ids)
        return Documents(ids, lengths)

    @cached_property
    def ngram_keys(self) -> Tensor:
        """The sorted keys of the known n-grams, with 0 first for the unknown one."""
        if "ngrams" not in self.settings.inputs:
            return torch.zeros(1, dtype=torch.int64)
        limit = self.settings.ngrams
        min_count = self.settings.min_count

        def count(folder: Path) -> None:
            np.save(folder / "keys.npy", np.append(0, frequent_ngrams(self._documents, limit, min_count)))

        return torch.from_numpy(np.load(cached("ngrams", digest(self._text_key, limit, min_count), count) / "keys.npy"))

    def module(self, view: TvView) -> TvModule:
        """The LightningModule that trains this embedding."""
        words = min(self.settings.words, len(self.vocabulary) - 1)
        word_ids = np.arange(len(self.vocabulary), dtype=np.int32)
        target_ids = word_ids * (word_ids <= words) * ~is_stop_word(self.vocabulary.words)
        ids, offsets, targets = map(torch.from_numpy, (self._documents.ids, self._documents.offsets, target_ids))
        return TvModule(view, TvText(ids, offsets, targets, words, self.ngram_keys), self.settings)

    def _train(self, view: TvView, ranks: Ranks, loggers: Sequence[Logger]) -> dict[str, Tensor]:
        module = self.module(view)
        say(f"Training the {view} tv-embedding for {module.steps_per_epoch:,} updates; it will be cached")
        monitor = StageMonitor(f"tv-embedding {view}", f"tv/{view}/loss", module.steps_per_epoch)
        callbacks = [SeedEachBatch(self.settings.seed), monitor]
        arguments = {"max_epochs": 1, "precision": ranks.precision(), "logger": list(loggers)}
        ranks.trainer(callbacks, lambda step: step, (), **arguments).fit(module)
        ranks.fallbacks += module.fallbacks
        return {f"{view}-table": module.table.detach().cpu(), f"{view}-bias": module.bias.detach().cpu()}

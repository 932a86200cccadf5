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
from dpcnn.pretrained.tv import TvModule, TvText
from dpcnn.storage import cached, digest
from dpcnn.text.documents import Documents
from dpcnn.text.ngrams import BASE, frequent_ngrams
from dpcnn.text.stop_words import is_stop_word
from dpcnn.text.vocabulary import Vocabulary, most_frequent
from dpcnn.training.datamodule import Batches
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.settings import TvSettings

_VERSION = 1  # raise it when the same text and settings would give other embeddings


class TvEmbeddings:
    """They see the training documents and the unlabelled ones, and nothing else of the corpus."""

    def __init__(self, corpus: Corpus, settings: TvSettings) -> None:
        self.settings = settings
        numbers = np.concatenate([corpus.train, corpus.unlabeled])
        counts = corpus.pretraining_word_counts
        # No n-gram is commoner than its words, so the list need be no longer than the n-grams'.
        in_ngrams = min(settings.ngrams, int((counts[1:] >= settings.min_count).sum()), BASE - 1)
        self.vocabulary = Vocabulary(most_frequent(corpus.words, counts, max(settings.words, in_ngrams)))
        self._corpus, self._numbers, self._own_ids = corpus, numbers, self.vocabulary.lookup(corpus.words)

        content = hashlib.sha256(corpus.documents.lengths[numbers].data)
        for chunk in corpus.documents.chunks(numbers):
            content.update(self._own_ids.take(chunk.ids).data)
        self._text_key = digest(_VERSION, content.hexdigest(), self.vocabulary.words)

    def tables(self, ranks: Ranks, loggers: Sequence[Logger]) -> dict[str, Tensor]:
        """As `FrozenInputs` takes them."""
        shared = {
            name: value
            for name, value in asdict(self.settings).items()
            if name not in ("name", "sizes", "inputs", "unlabeled")
        }
        tables = {"ngram_keys": self.ngram_keys}
        for view in self.settings.views:
            train = partial(self._train, view, ranks, loggers)
            tables |= ranks.cached_tensors("tv", digest(self._text_key, shared, view), train)
        return tables

    @cached_property
    def _documents(self) -> Documents:
        lengths = self._corpus.documents.lengths[self._numbers]
        ids, end = np.empty(lengths.sum(), np.int32), 0
        for chunk in self._corpus.documents.chunks(self._numbers):
            ids[end : end + len(chunk.ids)] = self._own_ids.take(chunk.ids)
            end += len(chunk.ids)
        return Documents(ids, lengths)

    @cached_property
    def ngram_keys(self) -> Tensor:
        """With 0 first, for the unknown n-gram."""
        if "ngrams" not in self.settings.inputs:
            return torch.zeros(1, dtype=torch.int64)
        limit, min_count = self.settings.ngrams, self.settings.min_count

        def count(folder: Path) -> None:
            np.save(folder / "keys.npy", np.append(0, frequent_ngrams(self._documents, limit, min_count)))

        return torch.from_numpy(np.load(cached("ngrams", digest(self._text_key, limit, min_count), count) / "keys.npy"))

    def _train(self, view: TvView, ranks: Ranks, loggers: Sequence[Logger]) -> dict[str, Tensor]:
        words = min(self.settings.words, len(self.vocabulary) - 1)
        word_ids = np.arange(len(self.vocabulary), dtype=np.int32)
        target_ids = word_ids * (word_ids <= words) * ~is_stop_word(self.vocabulary.words)
        arrays = (self._documents.ids, self._documents.offsets, target_ids)
        ids, offsets, targets = map(torch.from_numpy, arrays)

        compute = ranks.compute()
        text = TvText(ids, offsets, targets, words, self.ngram_keys)
        module = TvModule(view, text, self.settings, compute, ranks.can_graph(compute))
        updates = module.schedule.updates
        say(f"Training the {view} tv-embedding for {updates:,} updates; it will be cached")
        ranks.trainer(max_epochs=1, logger=list(loggers)).fit(module, Batches(updates, lambda: iter(range(updates))))
        return {f"{view}-table": module.table.detach().cpu(), f"{view}-bias": module.bias.detach().cpu()}

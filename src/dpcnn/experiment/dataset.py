"""A run's data, from its settings. Needs no torch, so that a fault in a file is found before Lightning is imported."""

from dataclasses import dataclass

import numpy as np

from dpcnn.config.schema import Settings
from dpcnn.data.corpus import Corpus
from dpcnn.data.prepare import prepare_corpus
from dpcnn.data.sources.find import find_files
from dpcnn.data.summary import summarize
from dpcnn.errors import InputError
from dpcnn.text.vocabulary import Vocabulary, most_frequent

_MOST_SOFT_LABELS = 100_000_000


@dataclass
class Dataset:
    corpus: Corpus
    words: list[str]  # those that the network learns a row for
    official: bool  # whether the files are known to be a benchmark's own

    def summary(self) -> list[tuple[str, str]]:
        return summarize(self.corpus, Vocabulary(self.words).lookup(self.corpus.words) > 0)


def load_dataset(settings: Settings) -> Dataset:
    files = find_files(settings.dataset)
    corpus = prepare_corpus(files, settings.dataset)
    has_teacher = settings.teacher.name != "none"
    if has_teacher and not len(corpus.unlabeled):
        raise InputError(
            "A teacher labels unlabelled text, and gains nothing without any. "
            "Add dataset.unlabeled=FILE, or leave out the teacher."
        )
    counts = corpus.pretraining_word_counts if has_teacher else corpus.train_word_counts
    words = most_frequent(corpus.words, counts, settings.model.vocabulary_size)
    return Dataset(corpus, words, files.official)


def taught_rows(settings: Settings, corpus: Corpus) -> np.ndarray:
    """The rows that the network trains on: the labelled ones, and with a teacher a bounded part of the pool."""
    if settings.teacher.name == "none":
        return corpus.train
    most = max(1, min(settings.teacher.max_texts, _MOST_SOFT_LABELS // len(corpus.labels)))
    pool = np.random.default_rng(settings.teacher.seed).permutation(corpus.unlabeled)[:most]
    return np.sort(np.concatenate([corpus.train, pool]))

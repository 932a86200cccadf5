"""A run's data, from its settings. Needs no torch, so that a fault in a file is found before Lightning is imported."""

from dataclasses import dataclass

from dpcnn.config.schema import Settings
from dpcnn.data.corpus import Corpus
from dpcnn.data.prepare import prepare_corpus
from dpcnn.data.sources.find import find_files
from dpcnn.data.summary import summarize
from dpcnn.text.vocabulary import Vocabulary, most_frequent


@dataclass
class Dataset:
    corpus: Corpus
    words: list[str]  # those that the network learns a row for
    official: bool  # whether the files are known to be a benchmark's own

    def summary(self) -> list[tuple[str, str]]:
        return summarize(self.corpus, Vocabulary(self.words).lookup(self.corpus.words) > 0)


def load_dataset(settings: Settings) -> Dataset:
    files = find_files(settings.dataset, settings.tv.unlabeled)
    corpus = prepare_corpus(files, settings.dataset)
    words = most_frequent(corpus.words, corpus.train_word_counts, settings.model.vocabulary_size)
    return Dataset(corpus, words, files.official)

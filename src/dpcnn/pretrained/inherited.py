"""What a run takes from an earlier model: with `init_from` its words and weights, with `tv.path` its tv-embeddings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dpcnn.data.corpus import Corpus
from dpcnn.errors import InputError
from dpcnn.inference.description import Description
from dpcnn.inference.folder import Model, load_model
from dpcnn.model.architecture import TvView
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.network import Network
from dpcnn.text.vocabulary import Vocabulary

_WORD_MAPS = ("tv_ids", "vector_ids")
_WORD_TABLES = ("region.table", "table")
_OUTPUTS = ("output_weight", "output_bias")


def load_earlier(path: str, setting: str) -> Model:
    try:
        return load_model(Path(path))
    except InputError as error:
        raise InputError(f"{setting}: {error}") from None


def refuse_flattered_validation(earlier: Description, now: Description) -> None:
    """Only the same split keeps the rows that the earlier model trained on out of validation."""
    if now.split_seed is None or (earlier.data_format_version > 1 and earlier.split_seed == now.split_seed):
        return
    fix = "Give dataset.val=FILE, with rows that it never saw"
    if earlier.data_format_version > 1 and earlier.split_seed is not None:
        fix = f"Set dataset.split_seed={earlier.split_seed}"
    raise InputError(f"init_from: that model may have trained on the rows that this run would validate on. {fix}.")


def inherited_words(model: Model, corpus: Corpus) -> list[str]:
    """Its vocabulary by id. A format-1 model holds one-off tokens, so any word that no two texts share becomes ""."""
    words = model.vocabulary.words
    if model.description.data_format_version > 1:
        return words
    shared = {corpus.words[word] for word in np.flatnonzero(corpus.pretraining_word_counts)}
    return [word if word in shared else "" for word in words]


def inherited_tv(path: str, corpus: Corpus) -> tuple[list[TvView], dict[str, int], dict[str, Tensor]]:
    """A model's tv-embeddings: their views, each word's id in them, and their tables."""
    model = load_earlier(path, "tv.path")
    frozen = model.network.frozen
    if not frozen.views:
        raise InputError(f"tv.path: {path} has no tv-embeddings. Give a model that was trained with tv=paper.")
    ids = {word: own for word, own in zip(inherited_words(model, corpus), frozen.tv_ids.tolist(), strict=True) if own}
    tables = {name: table for name, table in frozen.named_buffers() if name not in (*_WORD_MAPS, "vectors")}
    return frozen.views, ids, tables


def continued_inputs(model: Model, corpus: Corpus, words: list[str]) -> tuple[list[str], Vocabulary, FrozenInputs]:
    """The trained words, which are the model's and then the new ones of `words`; the vocabulary; its frozen inputs."""
    earlier = inherited_words(model, corpus)
    trained = Vocabulary([*earlier[: 1 + model.network.architecture.vocabulary_size], *words]).words[1:]
    vocabulary = Vocabulary([*trained, *earlier])
    earlier_ids = torch.from_numpy(model.vocabulary.lookup(vocabulary.words)).long()
    frozen = model.network.frozen
    tables = {name: table[earlier_ids] if name in _WORD_MAPS else table for name, table in frozen.named_buffers()}
    return trained, vocabulary, FrozenInputs(frozen.views, tables)


@dataclass
class Learnt:
    """What a network has learnt, in a form that one with other words and labels can start from."""

    weights: dict[str, Tensor]
    words: list[str]  # those that have a row of weights, in order
    labels: list[str]

    @classmethod
    def of(cls, model: Model) -> "Learnt":
        words = model.vocabulary.words[1 : 1 + model.network.architecture.vocabulary_size]
        return cls(model.network.saved_weights(), words, model.description.labels)

    def copy_to(self, network: Network, trained_words: list[str], labels: list[str]) -> None:
        """Words and labels go by name, and new ones stay as they were drawn."""
        new_words, old_words = _places_in_both(trained_words, self.words)
        new_labels, old_labels = _places_in_both(labels, self.labels)
        for name, weight in network.saved_weights().items():
            if name == "frozen.vectors":  # they are a weight under `vectors.trainable`, and are never handed on
                continue
            saved = self.weights[name]
            if name in _WORD_TABLES:  # one table after another, under a zero row
                for table in range((len(saved) - 1) // max(1, len(self.words))):
                    weight[1 + table * len(trained_words) + new_words] = saved[1 + table * len(self.words) + old_words]
            elif name in _OUTPUTS:
                weight[new_labels] = saved[old_labels]
            else:
                weight.copy_(saved)


def _places_in_both(new: list[str], old: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The places in each list of the names that they share."""
    old_places = {name: place for place, name in enumerate(old)}
    places = np.array([old_places.get(name, -1) for name in new], np.int64)
    return np.flatnonzero(places >= 0), places[places >= 0]

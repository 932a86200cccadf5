"""What a run takes from an earlier model: with `init_from` its words and weights, with `tv.path` its tv-embeddings."""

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


def copy_weights(model: Model, network: Network, trained_words: list[str], labels: list[str]) -> None:
    """Gives a new `network` the model's weights. Words and labels go by name, and new ones stay as they were drawn."""
    earlier_count = model.network.architecture.vocabulary_size
    earlier_ids = model.vocabulary.lookup(trained_words)
    new_words = np.flatnonzero((earlier_ids > 0) & (earlier_ids <= earlier_count))
    old_words = earlier_ids[new_words] - 1
    earlier_labels = {label: index for index, label in enumerate(model.description.labels)}
    new_labels = [index for index, label in enumerate(labels) if label in earlier_labels]
    old_labels = [earlier_labels[labels[index]] for index in new_labels]

    saved = model.network.saved_weights()
    for name, weight in network.saved_weights().items():
        if name in _WORD_TABLES:  # one table after another, under a zero row
            for table in range((len(saved[name]) - 1) // max(1, earlier_count)):
                weight[1 + table * len(trained_words) + new_words] = saved[name][1 + table * earlier_count + old_words]
        elif name in _OUTPUTS:
            weight[new_labels] = saved[name][old_labels]
        else:
            weight.copy_(saved[name])

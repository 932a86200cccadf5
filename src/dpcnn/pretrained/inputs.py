"""Assembles what a network reads: its vocabulary, and the frozen tables over it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning.loggers import Logger

from dpcnn.data.corpus import Corpus
from dpcnn.model.frozen import FrozenInputs
from dpcnn.pretrained.encoder_vectors import distil
from dpcnn.pretrained.settings import TvSettings, VectorSettings
from dpcnn.pretrained.tv_cache import TvEmbeddings
from dpcnn.pretrained.vector_file import read_vectors
from dpcnn.storage import cached, digest, file_digest, read_json, write_json
from dpcnn.text.vocabulary import Vocabulary, most_frequent
from dpcnn.training.engine.ranks import Ranks

_VECTORS_VERSION = 1  # raise it when the same words and settings would give other vectors


def build_inputs(
    corpus: Corpus,
    trained_words: list[str],
    tv: TvSettings,
    vectors: VectorSettings,
    ranks: Ranks,
    loggers: Sequence[Logger],
) -> tuple[Vocabulary, FrozenInputs]:
    """The vocabulary is `trained_words`, then the words that only a frozen table has."""
    tables, word_lists = {}, {}
    if vectors.name != "none":  # first, since it can fail on a bad name or file and tv can take hours
        word_lists["vector_ids"], tables["vectors"] = _word_vectors(corpus, vectors, ranks.device)
    if tv.views:
        embeddings = TvEmbeddings(corpus, tv)
        word_lists["tv_ids"] = embeddings.vocabulary
        tables |= embeddings.tables(ranks, loggers)
    vocabulary = Vocabulary([*trained_words, *(word for own in word_lists.values() for word in own.words)])
    tables |= {name: torch.from_numpy(own.lookup(vocabulary.words)) for name, own in word_lists.items()}
    return vocabulary, FrozenInputs(tv.views, tables)


def _word_vectors(corpus: Corpus, settings: VectorSettings, device: torch.device) -> tuple[Vocabulary, torch.Tensor]:
    wanted = most_frequent(corpus.words, corpus.pretraining_word_counts, settings.max_words)

    def build(folder: Path) -> None:
        if settings.name == "file":
            words, table = read_vectors(Path(str(settings.path)), set(wanted), settings.max_words)
            table /= max(np.linalg.norm(table, axis=1).mean(), 1e-12)  # files differ in scale; the rate does not
        else:
            words, table = distil(str(settings.model), wanted, settings.max_words, settings.dim, device)
        write_json(folder / "words.json", words)
        np.save(folder / "table.npy", np.pad(table, ((1, 0), (0, 0))))

    source = _content(str(settings.path if settings.name == "file" else settings.model))
    folder = cached("vectors", digest(_VECTORS_VERSION, source, settings.dim, settings.max_words, wanted), build)
    return Vocabulary(read_json(folder / "words.json")), torch.from_numpy(np.load(folder / "table.npy"))


def _content(source: str) -> list[str]:
    """What stands for a source in a cache key: a local file's or model's bytes, or a Hub model's name."""
    path = Path(source)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file_digest(file) for file in files if file.is_file()] or [source]

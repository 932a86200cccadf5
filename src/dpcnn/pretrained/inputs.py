"""Assembles what a network reads: its vocabulary, and the frozen tables over it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning.loggers import Logger

from dpcnn.data.corpus import Corpus
from dpcnn.model.frozen import FrozenInputs
from dpcnn.pretrained.encoder_vectors import distil
from dpcnn.pretrained.encoders import source_key
from dpcnn.pretrained.inherited import inherited_tv
from dpcnn.pretrained.settings import TvSettings, VectorSettings
from dpcnn.pretrained.tv_cache import TvEmbeddings
from dpcnn.pretrained.vector_file import read_vectors
from dpcnn.storage import cached, digest, read_json, write_json
from dpcnn.text.vocabulary import Vocabulary, most_frequent
from dpcnn.training.engine.ranks import Ranks


def build_inputs(
    corpus: Corpus,
    trained_words: list[str],
    tv: TvSettings,
    vectors: VectorSettings,
    ranks: Ranks,
    loggers: Sequence[Logger],
) -> tuple[Vocabulary, FrozenInputs]:
    """The vocabulary is `trained_words`, then the words that only a frozen table has."""
    tables: dict[str, torch.Tensor] = {}
    word_ids: dict[str, dict[str, int]] = {}  # each source's own
    views = tv.views
    if vectors.name != "none":  # first, since it can fail on a bad name or file and tv can take hours
        words, tables["vectors"] = _word_vectors(corpus, vectors, ranks.device)
        word_ids["vector_ids"] = _numbered(words)
    if tv.path:
        views, word_ids["tv_ids"], tv_tables = inherited_tv(tv.path, corpus)
        tables |= tv_tables
    elif views:
        embeddings = TvEmbeddings(corpus, tv)
        word_ids["tv_ids"] = _numbered(embeddings.vocabulary)
        tables |= embeddings.tables(ranks, loggers)

    vocabulary = Vocabulary([*trained_words, *(word for own in word_ids.values() for word in own)])
    for name, own in word_ids.items():
        ids = [own.get(word, 0) if word else 0 for word in vocabulary.words]
        tables[name] = torch.tensor(ids, dtype=torch.int32)
    return vocabulary, FrozenInputs(views, tables)


def _numbered(vocabulary: Vocabulary) -> dict[str, int]:
    return {word: index for index, word in enumerate(vocabulary.words)}


def _word_vectors(corpus: Corpus, settings: VectorSettings, device: torch.device) -> tuple[Vocabulary, torch.Tensor]:
    wanted = most_frequent(corpus.words, corpus.pretraining_word_counts, settings.max_words)
    version = corpus.tokenizer_version

    def build(folder: Path) -> None:
        if settings.name == "file":
            words, table = read_vectors(Path(str(settings.path)), set(wanted), settings.max_words, version)
            mean_length = np.linalg.norm(table, axis=1).mean()
            table /= max(mean_length, 1e-12)  # files differ in scale; the learning rate does not
        else:
            words, table = distil(str(settings.model), wanted, settings.max_words, settings.dim, device, version)
        write_json(folder / "words.json", words)
        np.save(folder / "table.npy", np.pad(table, ((1, 0), (0, 0))))

    source = source_key(str(settings.path if settings.name == "file" else settings.model))
    folder = cached("vectors", digest(version, source, settings.dim, settings.max_words, wanted), build)
    return Vocabulary(read_json(folder / "words.json")), torch.from_numpy(np.load(folder / "table.npy"))

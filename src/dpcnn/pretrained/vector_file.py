"""Reads word vectors in the text formats of GloVe, word2vec and fastText."""

import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from dpcnn.console import progress
from dpcnn.errors import InputError
from dpcnn.text.tokenizer import VERSION, tokenize


def read_vectors(
    path: Path, wanted: Collection[str], max_words: int, version: int = VERSION
) -> tuple[list[str], np.ndarray]:
    """The `wanted` words that the file has, and its first other words up to `max_words` in all.

    Entries are spelt as that `version` of the tokeniser would.
    Where "Apple" and "apple" meet, the first, which is the commoner, is kept.
    """
    vectors: dict[str, np.ndarray] = {}
    others = 0
    entries = _entries(path)
    while batch := list(islice(entries, 20_000)):
        spellings = tokenize([entry[1] for entry in batch], version).as_lists()
        for (number, _, values), tokens in zip(batch, spellings, strict=True):
            word = tokens[0]
            if len(tokens) == 1 and word and word not in vectors and (word in wanted or others < max_words):
                vectors[word] = _parse(values, f"{path}, line {number}")
                others += word not in wanted
    known = [word for word in vectors if word in wanted]
    if not known:
        raise InputError(f"{path} has none of the training text's words. Check vectors.path.")
    words = known + [word for word in vectors if word not in wanted][: max(0, max_words - len(known))]
    return words, np.stack([vectors[word] for word in words])


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, its word, and its values still as text."""
    try:
        with path.open("rb") as raw, progress(f"Reading {path.name}", path.stat().st_size, "B", unit_scale=True) as bar:
            content = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
            file = io.TextIOWrapper(content, "utf-8-sig", newline="\n")
            lines = ((number, text.rstrip().replace("\t", " ")) for number, text in enumerate(file, 1) if text.strip())
            first = list(islice(lines, 2))
            if len(first) == 2 and first[0][1].count(" ") == 1 and first[0][1].replace(" ", "").isdecimal():
                del first[0]  # word2vec and fastText open with "words dimensions"
            dimension = first[0][1].count(" ") if first else 0
            for number, line in chain(first, lines):
                if number % 1000 == 0:
                    bar.update(raw.tell() - bar.n)
                if not 0 < dimension <= (spaces := line.count(" ")):
                    raise InputError(f"{path}, line {number} has {spaces} values, not a word and its whole vector.")
                if spaces == dimension:  # more means a phrase, which no token matches
                    word, _, values = line.partition(" ")
                    yield number, word, values
    except (UnicodeError, EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path} is not whole UTF-8 text. Use the vectors' .txt or .vec file, not .bin.") from None


def _parse(values: str, where: str) -> np.ndarray:
    try:
        vector = np.array(values.split(" "), np.float32)
    except ValueError:
        raise InputError(f"{where} has a value that is not a number.") from None
    if not np.isfinite(vector).all():
        raise InputError(f"{where} has a value that is not finite.")
    return vector

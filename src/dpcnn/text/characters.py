"""A word's character n-grams, by which the linear part reads words that it has never seen."""

import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

FIRST_KEY = 1 << 32  # the keys lie above this, and apart from those of words and of word n-grams
NO_CHARACTERS = np.zeros((0, 2), np.int64)
_SIZES = range(2, 6)
_MOST_CHARACTERS = 40  # of a word


def character_keys(word: str) -> set[int]:
    """A hash of each of the word's distinct 2- to 5-grams, with a space at each end of it."""
    if not word:  # the token of an empty text
        return set()
    spaced = f" {word[:_MOST_CHARACTERS]} ".encode("utf-32-le")  # 4 bytes a character
    return {FIRST_KEY + zlib.crc32(spaced[piece]) for piece in _pieces(len(spaced) // 4)}


@cache
def _pieces(length: int) -> list[slice]:
    return [slice(4 * start, 4 * (start + size)) for size in _SIZES for start in range(length - size + 1)]


def spell_out(words: Sequence[str], word_indices: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """[pairs, 2] A document and a key, for each character n-gram of each distinct word that the document has.

    `word_indices` into `words`, and `documents`, have an entry for each token that is to be spelt.
    """
    owners: list[int] = []
    keys: list[int] = []
    for document, index in set(zip(documents.tolist(), word_indices.tolist(), strict=True)):
        keys += character_keys(words[index])
        owners += [document] * (len(keys) - len(owners))
    return np.array([owners, keys], np.int64).T

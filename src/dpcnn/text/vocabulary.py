"""A list of words and their ids. Id 0 stands for every unknown word."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import EMPTY, Tokens


class Vocabulary:
    def __init__(self, words: Iterable[str] = ()) -> None:
        """Ids follow the order of `words`, from 1. A repeated word keeps its first id."""
        self._ids = {word: index for index, word in enumerate(dict.fromkeys(chain([EMPTY], words)))}

    def __len__(self) -> int:
        """The number of ids, the unknown one included."""
        return len(self._ids)

    @property
    def words(self) -> list[str]:
        """Indexed by id."""
        return list(self._ids)

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self._ids.get, words, repeat(0)), np.int32, len(words))

    def add(self, words: Sequence[str]) -> np.ndarray:
        """As `lookup`, but unknown words get new ids."""
        ids = self.lookup(words)
        for index in np.flatnonzero(ids == 0).tolist():
            ids[index] = self._ids.setdefault(words[index], len(self._ids))
        return ids

    def encode_tokens(self, tokens: Tokens) -> Documents:
        return Documents(self.lookup(tokens.words)[tokens.indices], tokens.lengths)


def most_frequent(words: Sequence[str], counts: np.ndarray, limit: int, min_count: int = 1) -> list[str]:
    """Ties go by spelling, so that the choice depends on the counted text alone. Both are indexed by id."""
    table = pa.table({"word": pa.array(words, pa.large_string()), "count": counts}).slice(1)
    table = table.filter(pc.greater_equal(table["count"], min_count))
    return table.sort_by([("count", "descending"), ("word", "ascending")])["word"][:limit].to_pylist()

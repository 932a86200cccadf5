"""Made-up texts, for holding two ways of computing one model against each other."""

from collections.abc import Sequence

import numpy as np

from dpcnn.text.documents import Documents
from dpcnn.text.tokenizer import Tokens

_LENGTHS = (1, 2, 9, 40, 17, 300, 64)


def sample_documents(ids: int, lengths: Sequence[int] = _LENGTHS) -> Documents:
    """Word ids below `ids`. Most are common words, so that known n-grams occur."""
    drawn = ids ** np.random.default_rng(0).random(sum(lengths))
    return Documents(drawn.astype(np.int32) - 1, np.array(lengths, np.int64))


def sample_tokens(vocabulary: list[str], lengths: Sequence[int]) -> Tokens:
    """The same as tokens, with every tenth misspelt."""
    documents = sample_documents(len(vocabulary), lengths)
    tokens = [vocabulary[word] + ("" if place % 10 else "zq") for place, word in enumerate(documents.ids)]
    words, indices = np.unique(tokens, return_inverse=True)
    return Tokens(words.tolist(), indices.astype(np.int32), documents.lengths)


def sample_texts(vocabulary: list[str], count: int) -> Tokens:
    """Texts of all lengths up to a few hundred tokens."""
    return sample_tokens(vocabulary, np.geomspace(3, 400, count).astype(int).tolist())

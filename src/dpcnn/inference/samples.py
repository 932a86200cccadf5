"""Made-up documents, for holding two ways of computing one model against each other."""

from collections.abc import Sequence

import numpy as np

from dpcnn.text.documents import Documents


def sample_documents(ids: int, lengths: Sequence[int] = (1, 2, 9, 40, 17, 300, 64)) -> Documents:
    """Word ids below `ids`. Most are common words, so that known n-grams occur."""
    drawn = ids ** np.random.default_rng(0).random(sum(lengths))
    return Documents(drawn.astype(np.int32) - 1, np.array(lengths, np.int64))

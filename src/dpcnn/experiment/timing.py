"""Times a saved model on its own data."""

import time
from statistics import median

import numpy as np

from dpcnn.data.corpus import Corpus
from dpcnn.experiment.figures import as_tokens
from dpcnn.inference.predictor import Predictor

DOCUMENTS = 10_000
_PASSES_PER_SAMPLE = 2
_MOST_SCORES_PER_SAMPLE = 1 << 22


def seconds_to_predict(corpus: Corpus, model: Predictor, budget_seconds: float) -> float:
    """For 10,000 documents like the test rows, or else the validation rows, from their tokens.

    Random samples are timed until the budget is spent. The median, unlike the sum, passes over a slow first one.
    """
    rows = corpus.test if len(corpus.test) else corpus.val
    drawn = np.random.default_rng(0).choice(rows, DOCUMENTS)
    deadline = time.perf_counter() + budget_seconds
    seconds_per_token: list[float] = []
    for group in corpus.documents.groups(drawn, _PASSES_PER_SAMPLE * model.tokens_per_pass):
        tokens = as_tokens(corpus, group[: max(1, _MOST_SCORES_PER_SAMPLE // len(corpus.labels))])
        started = time.perf_counter()
        model.score_tokens(tokens)
        ended = time.perf_counter()
        seconds_per_token.append((ended - started) / len(tokens.indices))
        if ended > deadline and len(seconds_per_token) >= 3:
            break
    return median(seconds_per_token) * int(corpus.documents.lengths[drawn].sum())

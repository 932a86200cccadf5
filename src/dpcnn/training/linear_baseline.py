"""TF-IDF of 1- and 2-grams with a linear SVM, on the run's own tokens and split: the model to beat on small data."""

import time
import warnings
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from dpcnn.console import progress
from dpcnn.data.corpus import Corpus
from dpcnn.inference.answers import Answers, tune_thresholds
from dpcnn.inference.scores import score
from dpcnn.text.documents import Documents

_COSTS = (0.1, 0.3, 1.0, 3.0)
# Time goes with tokens × labels. Past either limit, the baseline trains on a random part of the rows.
_MOST_TOKENS = 8_000_000
_MOST_TOKEN_LABELS = 60_000_000


def linear_baseline(corpus: Corpus) -> dict[str, Any]:
    """Its scores, with the cost C chosen on validation."""
    started = time.perf_counter()
    order = np.random.default_rng(0).permutation(corpus.train)
    train = corpus.documents.groups(order, min(_MOST_TOKENS, _MOST_TOKEN_LABELS // len(corpus.labels)))[0]
    features = _Features(corpus.documents.take(train))
    val, labels = features.of(corpus.documents.take(corpus.val)), corpus.labels + corpus.unseen_labels
    targets = corpus.targets[train]
    flags = [targets[:, number] if corpus.multilabel else targets == number for number in range(len(corpus.labels))]

    best: dict[str, Any] = {}
    for cost in progress("Linear baseline", len(_COSTS), " fits", iterable=_COSTS):
        model = _fit(features.train, flags, cost)
        probabilities = _predict(model, val)
        thresholds = tune_thresholds(probabilities, corpus.targets[corpus.val]) if corpus.multilabel else None
        scores = score(Answers.of(probabilities, thresholds), corpus.targets[corpus.val], labels)
        if not best or scores.error < best["scores"].error:
            best = {"cost": cost, "model": model, "thresholds": thresholds, "scores": scores}

    parts = [_predict(best["model"], features.of(chunk)) for chunk in corpus.documents.chunks(corpus.test)]
    test = (
        score(Answers.of(np.concatenate(parts), best["thresholds"]), corpus.targets[corpus.test], labels)
        if parts
        else None
    )
    return {
        "val_error": best["scores"].error,
        "test_error": test.error if test else None,
        "train_rows": len(train),
        "cost": best["cost"],
        "seconds": time.perf_counter() - started,
        "val": asdict(best["scores"]) | {"confusion": None},
        "test": asdict(test) | {"confusion": None} if test else None,
    }


class _Features:
    def __init__(self, train: Documents) -> None:
        rows, keys = _ngrams(train)
        self._keys, columns = np.unique(keys, return_inverse=True)
        self._weighting = TfidfTransformer(sublinear_tf=True)
        self.train = self._weighting.fit_transform(self._counts(rows, columns, len(train)))

    def of(self, documents: Documents) -> sparse.csr_matrix:
        rows, keys = _ngrams(documents)
        distinct, repeats = np.unique(keys, return_inverse=True)
        columns = self._keys.searchsorted(distinct).clip(max=len(self._keys) - 1)[repeats]
        known = self._keys[columns] == keys
        return self._weighting.transform(self._counts(rows[known], columns[known], len(documents)))

    def _counts(self, rows: np.ndarray, columns: np.ndarray, documents: int) -> sparse.csr_matrix:
        return sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (documents, len(self._keys)))


def _ngrams(documents: Documents) -> tuple[np.ndarray, np.ndarray]:
    """For each 1-gram and 2-gram, its document and a key."""
    ids, rows = documents.ids.astype(np.int64), np.repeat(np.arange(len(documents)), documents.lengths)
    paired = rows[:-1] == rows[1:]
    return np.concatenate([rows, rows[1:][paired]]), np.concatenate([ids, (ids[:-1] << 32 | ids[1:])[paired]])


def _fit(features: sparse.csr_matrix, flags: list[np.ndarray], cost: float) -> tuple[np.ndarray, np.ndarray]:
    """One against the rest, for each label."""
    weights, biases = np.zeros((features.shape[1], len(flags)), np.float32), np.zeros(len(flags), np.float32)
    for number, flag in enumerate(flags):
        if flag.all() or not flag.any():
            biases[number] = 10 if flag.any() else -10
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm = LinearSVC(C=cost, dual=True, tol=1e-2, max_iter=50, random_state=0).fit(features, flag)
        weights[:, number], biases[number] = svm.coef_[0], svm.intercept_[0]
    return weights, biases


def _predict(model: tuple[np.ndarray, np.ndarray], features: sparse.csr_matrix) -> np.ndarray:
    return special.expit(features.astype(np.float32) @ model[0] + model[1])

"""One linear SVM for each label, on features that are weighted by how well they tell that label from the rest."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

_MOST_ENTRIES = 150_000_000  # over all labels. Past it, each label's SVM sees only a part of the rows
_FEWEST_ROWS = 100


def fit_label(
    matrix: sparse.csr_matrix,
    is_positive: np.ndarray,
    variants: Sequence[tuple[float, float]],
    feature_counts: np.ndarray,
    labels: int,
    row_weights: np.ndarray | None,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """[variants, features] weights and [variants] biases. A variant is a power and a cost C.

    Each feature is multiplied by its naive Bayes log-count ratio, to that power. `feature_counts` is how many texts
    have each feature.
    """
    weights = np.zeros((len(variants), matrix.shape[1]), np.float32)
    if is_positive.all() or not is_positive.any() or not matrix.nnz:
        return weights, np.full(len(variants), 1 if is_positive.all() else -1, np.float32)
    positives = np.flatnonzero(is_positive)
    negatives = np.flatnonzero(~is_positive)
    ratio = _log_count_ratio(matrix[positives].getnnz(0), feature_counts)

    most = max(_FEWEST_ROWS, _MOST_ENTRIES * matrix.shape[0] // (labels * matrix.nnz))
    rows = np.arange(len(is_positive))
    if len(rows) > most:
        positives = random.permutation(positives)[: max(most // 2, most - len(negatives))]
        rows = np.concatenate([positives, random.choice(negatives, most - len(positives), replace=False)])
        matrix = matrix[rows]

    biases = np.zeros(len(variants), np.float32)
    for variant, (power, cost) in enumerate(variants):
        scale = ratio**power
        scaled = sparse.csr_matrix((matrix.data * scale[matrix.indices], matrix.indices, matrix.indptr), matrix.shape)
        svm = LinearSVC(C=cost, dual=True, tol=0.1, max_iter=30, random_state=0)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            svm.fit(scaled, is_positive[rows], None if row_weights is None else row_weights[rows])
        weights[variant] = svm.coef_[0] * scale
        biases[variant] = svm.intercept_[0]
    return weights, biases


def _log_count_ratio(positive_counts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """[features] The ratio's absolute value, with add-one smoothing."""
    positive = 1.0 + positive_counts
    negative = 1.0 + counts - positive_counts
    return np.abs(np.log((positive / positive.sum()) / (negative / negative.sum())))

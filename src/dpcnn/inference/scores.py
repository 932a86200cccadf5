"""How good a model's answers are. Training and `dpcnn evaluate` report the same figures, and neither needs torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dpcnn.inference.answers import Answers

_Z = 1.96  # standard deviations on each side of a 95% interval
_RESAMPLES = 200


@dataclass
class LabelScores:
    label: str
    rows: int
    precision: float
    recall: float
    f1: float
    roc_auc: float | None  # multi-label only, and only with both positive and negative rows


@dataclass
class Scores:
    rows: int
    error: float  # per cent; for multi-label data, 100 minus macro-F1
    macro_f1: float  # over the labels that are true or predicted at least once
    micro_f1: float
    roc_auc: float | None  # the mean over the labels that have one
    labels: list[LabelScores]
    confusion: list[list[int]] | None  # single-label only: [true label, predicted label, rows], the largest first
    interval: list[float] | None = None  # 95%, around `error`. Format 1 has none

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Scores":
        values: dict[str, Any] = saved | {"labels": [LabelScores(**label) for label in saved["labels"]]}
        return cls(**values)


def score(answers: Answers, targets: np.ndarray, labels: Sequence[str], texts: np.ndarray | None = None) -> Scores:
    """`labels` may go on past the model's outputs: it never predicts those.

    `texts` is equal for rows that hold the same text. Copies are no new evidence, so they do not narrow the interval.
    """
    hits, actual, predicted = _count(answers.chosen, targets, len(labels))
    f1 = 2 * hits / np.maximum(actual + predicted, 1)
    error = error_of(answers.chosen, targets)
    groups = np.arange(len(targets)) if texts is None else np.unique(texts, return_inverse=True)[1]

    aucs: list[float | None] = [None] * len(labels)
    if answers.multilabel:
        confusion = None
        interval = _resampled_interval(error, answers.chosen, targets, groups)
        for label in np.flatnonzero((actual > 0) & (actual < len(targets))):
            has_output = label < answers.chosen.shape[1]
            aucs[label] = _roc_auc(answers.confidence[:, label], targets[:, label]) if has_output else 0.5
    else:
        confusion = _confusion(answers.chosen, targets, len(labels))
        interval = _wilson_interval(error, groups)

    columns = (actual, hits / np.maximum(predicted, 1), hits / np.maximum(actual, 1), f1)
    known_aucs = [auc for auc in aucs if auc is not None]
    return Scores(
        rows=len(targets),
        error=error,
        macro_f1=macro_f1(hits, actual + predicted),
        micro_f1=macro_f1(hits.sum(keepdims=True), (actual + predicted).sum(keepdims=True)),
        roc_auc=float(np.mean(known_aucs)) if known_aucs else None,
        labels=[LabelScores(*row) for row in zip(labels, *(column.tolist() for column in columns), aucs, strict=True)],
        confusion=confusion,
        interval=interval,
    )


def error_of(chosen: np.ndarray, targets: np.ndarray, *, balanced: bool = False) -> float:
    """In per cent. If `balanced`, each class counts the same, as each label already does in macro-F1."""
    if chosen.ndim == 2:
        hits, actual, predicted = _count(chosen, targets, targets.shape[1])
        return 100 * (1 - macro_f1(hits, actual + predicted))
    if balanced:
        hits, actual, _ = _count(chosen, targets, 1 + max(chosen.max(), targets.max()))
        return 100 * float(1 - np.mean(hits[actual > 0] / actual[actual > 0]))
    return 100 * int((chosen != targets).sum()) / len(targets)


def macro_f1(hits: np.ndarray, mentions: np.ndarray) -> float:
    """From each label's right answers, and its true rows plus its predicted ones."""
    occurs = mentions > 0
    return float(np.mean(2 * hits[occurs] / mentions[occurs])) if occurs.any() else 1.0


def widened(flags: np.ndarray, labels: int) -> np.ndarray:
    """With false columns for the labels that the model has no output for."""
    return np.pad(flags, ((0, 0), (0, labels - flags.shape[1])))


def _count(chosen: np.ndarray, targets: np.ndarray, labels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each label: the right answers, the rows that have it, and the rows that were given it."""
    if chosen.ndim == 2:
        flags = widened(chosen, labels)
        return (flags & targets).sum(0), targets.sum(0), flags.sum(0)
    hits = np.bincount(targets[chosen == targets], minlength=labels)
    return hits, np.bincount(targets, minlength=labels), np.bincount(chosen, minlength=labels)


def _confusion(chosen: np.ndarray, targets: np.ndarray, labels: int) -> list[list[int]]:
    """Only the filled cells, since the whole matrix grows with the square of the labels."""
    cells, rows = np.unique(targets.astype(np.int64) * labels + chosen, return_counts=True)
    return np.column_stack([*np.divmod(cells, labels), rows])[np.argsort(-rows, kind="stable")].tolist()


def _roc_auc(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The chance that a positive row scores above a negative one, with a tie counting half."""
    negatives = np.sort(probabilities[~truth])
    positives = probabilities[truth]
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def _wilson_interval(error: float, groups: np.ndarray) -> list[float]:
    """Wilson's interval for a share, which stays wide when a few rows are all right."""
    share = error / 100
    rows = len(groups) ** 2 / float(np.square(np.bincount(groups)).sum())  # the effective number, given copies
    centre = share + _Z**2 / (2 * rows)
    reach = _Z * math.sqrt(share * (1 - share) / rows + _Z**2 / (4 * rows**2))
    scale = 100 / (1 + _Z**2 / rows)
    return [max(0.0, scale * (centre - reach)), min(100.0, scale * (centre + reach))]


def _resampled_interval(error: float, chosen: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> list[float]:
    """Macro-F1's interval by the bootstrap. That has no width when every answer is right, so it includes Wilson's."""
    flags = widened(chosen, targets.shape[1])
    labels = targets.shape[1]
    rows, columns = np.nonzero(flags | targets)
    is_hit = flags[rows, columns] & targets[rows, columns]
    random = np.random.default_rng(0)
    errors = []
    for _ in range(_RESAMPLES):
        weights = random.exponential(size=groups.max() + 1)[groups[rows]]
        hits = np.bincount(columns, weights * is_hit, labels)
        errors.append(100 * (1 - macro_f1(hits, hits + np.bincount(columns, weights, labels))))
    low, high = np.percentile(errors, [2.5, 97.5]).tolist()
    wilson = _wilson_interval(error, groups)
    return [min(low, wilson[0]), max(high, wilson[1])]

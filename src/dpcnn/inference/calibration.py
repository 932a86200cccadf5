"""Whether a model's scores can be trusted: how well they match its accuracy, and what a threshold on them does."""

from dataclasses import dataclass

import numpy as np

from dpcnn.inference.answers import Answers
from dpcnn.inference.scores import error_of

_BINS = 15
_MIN_SCORES = (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass
class Threshold:
    min_score: float
    answered: float  # the share of rows, from 0 to 1
    error: float | None  # per cent, on those rows


@dataclass
class Calibration:
    expected_calibration_error: float
    thresholds: list[Threshold]


def text_scores(answers: Answers) -> np.ndarray:
    """[rows] the probability of each answer. With several labels, that of its least certain yes or no."""
    if not answers.multilabel:
        return answers.confidence
    return np.where(answers.chosen, answers.confidence, 1 - answers.confidence).min(1)


def calibration(answers: Answers, targets: np.ndarray) -> Calibration:
    scores = text_scores(answers)
    thresholds = []
    for min_score in _MIN_SCORES:
        answered = scores >= min_score
        error = error_of(answers.chosen[answered], targets[answered]) if answered.any() else None
        thresholds.append(Threshold(min_score, float(answered.mean()), error))
    return Calibration(expected_calibration_error(answers, targets), thresholds)


def expected_calibration_error(answers: Answers, targets: np.ndarray) -> float:
    """The mean gap between score and accuracy, over 15 bins of equal width.

    With several labels, each label's probability on each row is compared with whether the row has that label.
    """
    if answers.multilabel:
        columns = list(zip(answers.confidence.T, targets.T, strict=False))
    else:
        columns = [(answers.confidence, answers.chosen == targets)]
    gaps = np.zeros(_BINS)
    for scores, is_true in columns:
        bins = np.minimum((scores * _BINS).astype(np.int64), _BINS - 1)
        gaps += np.bincount(bins, scores.astype(np.float64) - is_true, _BINS)
    return float(np.abs(gaps).sum() / answers.confidence.size)


def disputes(answers: Answers, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the rows that were answered wrongly, the surest first, and how sure the model was of each.

    With several labels, that is the probability of its surest wrong yes or no.
    """
    if answers.multilabel:
        outputs = answers.chosen.shape[1]
        is_wrong = answers.chosen != targets[:, :outputs]
        sureness = (np.abs(answers.confidence - targets[:, :outputs]) * is_wrong).max(1)
        rows = np.flatnonzero(is_wrong.any(1) | targets[:, outputs:].any(1))
    else:
        sureness = answers.confidence
        rows = np.flatnonzero(answers.chosen != targets)
    rows = rows[np.argsort(-sureness[rows], kind="stable")]
    return rows, sureness[rows]

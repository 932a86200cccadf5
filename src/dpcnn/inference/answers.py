"""What a model said about some rows, in as little memory as scoring them needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


def to_probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    """[rows, labels] A sigmoid for each label of multi-label data, and otherwise the softmax."""
    with np.errstate(all="ignore"):  # a huge logit gives 0 or 1, and a diverged one NaN
        if multilabel:
            return 1 / (1 + np.exp(-logits))
        powers = np.exp(logits - logits.max(1, keepdims=True))
        return powers / powers.sum(1, keepdims=True)


@dataclass
class Answers:
    chosen: np.ndarray  # [rows] label indices; for multi-label data, [rows, labels] flags
    confidence: np.ndarray  # [rows] the chosen label's probability; for multi-label data, every label's

    @classmethod
    def of(cls, probabilities: np.ndarray, thresholds: Sequence[float] | None) -> "Answers":
        """`probabilities` is [rows, labels]. Only a multi-label model has thresholds."""
        if thresholds is None:
            return cls(probabilities.argmax(1), probabilities.max(1))
        return cls(probabilities >= np.array(thresholds), probabilities)

    @classmethod
    def join(cls, parts: Sequence["Answers"]) -> "Answers":
        return cls(np.concatenate([part.chosen for part in parts]), np.concatenate([part.confidence for part in parts]))

    @property
    def multilabel(self) -> bool:
        return self.chosen.ndim == 2

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.chosen[rows], self.confidence[rows])


def tune_thresholds(probabilities: np.ndarray, targets: np.ndarray) -> list[float]:
    """For each label, the cut with the best F1, midway between two scores. 0.5 for a label with no positive row."""
    thresholds = []
    for column, truth in zip(probabilities.T, targets.T, strict=False):
        if not truth.any():
            thresholds.append(0.5)
            continue
        order = np.argsort(-column, kind="stable")
        ranked = np.append(column[order].astype(np.float64), 0)
        f1 = 2 * truth[order].cumsum() / (np.arange(1, len(order) + 1) + truth.sum())
        best = np.argmax(f1 * (ranked[:-1] > ranked[1:]))  # a cut cannot part equal scores
        thresholds.append(float(ranked[best : best + 2].mean()))
    return thresholds

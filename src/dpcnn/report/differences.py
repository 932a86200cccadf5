"""How far apart two settings are, with a 95% interval that covers both the choice of rows and the luck of a run.

Runs are paired, and both runs of a pair answer the same rows, so a row that is hard for every model adds no doubt.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import special


@dataclass
class Estimate:
    value: float
    interval: tuple[float, float] | None  # 95%

    @property
    def may_be_zero(self) -> bool:
        return self.interval is not None and self.interval[0] <= 0 <= self.interval[1]


@dataclass
class Outcome:
    """One run on one set of rows."""

    error: float  # per cent
    influences: np.ndarray | None  # [texts] how far each moves the error from the mean. None if no rows were kept
    rows: int | None = None  # equal for outcomes on the same rows


def influences_of(predictions: pa.Table) -> np.ndarray:
    """From one part's rows of `predictions.parquet`. Copies are no new evidence, so they count as one text."""
    if pa.types.is_list(predictions["label"].type):
        by_row = -_on_macro_f1(predictions["label"], predictions["predicted"])
    else:
        is_wrong = pc.not_equal(predictions["label"], predictions["predicted"]).to_numpy()
        by_row = (is_wrong - is_wrong.mean()) / len(is_wrong)
    return 100 * np.bincount(np.unique(predictions["text_id"], return_inverse=True)[1], by_row)


def _on_macro_f1(true: pa.ChunkedArray, predicted: pa.ChunkedArray) -> np.ndarray:
    """[rows] To first order. A label's F1 is the share of its mentions, true or predicted, that are in both lists."""
    both = pa.chunked_array([*true.chunks, *predicted.chunks]).combine_chunks()
    rows = both.value_parent_indices().to_numpy() % len(true)
    labels = both.flatten().dictionary_encode().indices.to_numpy()
    mentions = np.bincount(labels)
    _, cell, mentions_in_cell = np.unique(rows * len(mentions) + labels, return_inverse=True, return_counts=True)
    is_hit = mentions_in_cell[cell] == 2
    f1 = np.bincount(labels, is_hit) / mentions
    return np.bincount(rows, (is_hit - f1[labels]) / (mentions[labels] * len(mentions)), len(true))


def error_difference(pairs: list[tuple[Outcome, Outcome]]) -> Estimate:
    """The mean of each pair's first error less its second. With one pair, the interval covers the rows alone."""
    count = len(pairs)
    differences = np.array([first.error - second.error for first, second in pairs])
    mean = float(differences.mean())
    by_rows = defaultdict(list)
    for first, second in pairs:
        if first.influences is None or second.influences is None:
            return Estimate(mean, None)
        by_rows[first.rows].append(first.influences - second.influences)

    texts = sum(len(own[0]) for own in by_rows.values())
    from_rows = sum(np.square(np.sum(own, 0) / count).sum() for own in by_rows.values())
    variance = from_rows + (100 / texts) ** 2  # with one more disputed text, so that a handful prove nothing
    freedom = float(max(1, texts - 1))
    if count > 1:
        from_runs = differences.var(ddof=1) / count
        # Runs that disagree on single rows at random show in both variances, and are counted once.
        squares = sum(np.square(own).sum() for own in by_rows.values())
        in_both = (squares - count * from_rows) / (count * (count - 1))
        variance += max(0, from_runs - in_both)
        freedom = max(count - 1, 1 / (1 / freedom + (from_runs / variance) ** 2 / (count - 1)))  # Satterthwaite's
    reach = _reach(variance, freedom)
    return Estimate(mean, (mean - reach, mean + reach))


def time_ratio(pairs: list[tuple[float, float]]) -> Estimate:
    """The geometric mean of each pair's first time over its second."""
    logs = np.log([first / second for first, second in pairs])
    mean = float(logs.mean())
    if len(pairs) == 1:
        return Estimate(math.exp(mean), None)
    reach = _reach(logs.var(ddof=1) / len(pairs), len(pairs) - 1)
    return Estimate(math.exp(mean), (math.exp(mean - reach), math.exp(mean + reach)))


def _reach(variance: float, freedom: float) -> float:
    """Half the width of Student's 95% interval."""
    return float(special.stdtrit(freedom, 0.975)) * math.sqrt(variance)

import numpy as np
import pyarrow as pa
import pytest

from dpcnn.inference.scores import error_of
from dpcnn.report.differences import Outcome, error_difference, influences_of, time_ratio

TRIALS = 600
TRUE_DIFFERENCE = 2.0  # per cent


def outcome(is_wrong, copies=1, rows=None):
    is_wrong = np.repeat(is_wrong, copies)
    columns = {"label": np.zeros(len(is_wrong), bool), "predicted": is_wrong}
    table = pa.table(columns | {"text_id": np.arange(len(is_wrong)) // copies})
    return Outcome(100 * is_wrong.mean(), influences_of(table), rows)


def chances_of_a_mistake(rng, texts):
    """Two settings. Some rows are hard for both, some suit one, and the first is wrong on 2 more in 100."""
    hardness = rng.choice([0.06, 0.5], texts, p=[0.8, 0.2])
    liking = rng.choice([-0.4, 0.4], texts) * (hardness == 0.5)
    return hardness + liking + TRUE_DIFFERENCE / 100, hardness - liking


def coverage(estimates, truth):
    return np.mean([estimate.interval[0] <= truth <= estimate.interval[1] for estimate in estimates])


@pytest.mark.parametrize(
    ("seeds", "luck", "copies", "folds"),
    [
        (1, 0, 1, False),
        (3, 0, 1, False),
        (3, 0.015, 1, False),
        (5, 0.02, 1, False),
        (3, 0, 4, False),
        (5, 0.01, 1, True),
    ],
    ids=["one seed", "three seeds", "lucky seeds", "very lucky seeds", "copies", "folds"],
)
def test_an_interval_covers_a_known_difference_about_95_times_in_100(seeds, luck, copies, folds):
    rng, texts = np.random.default_rng(0), 1500

    def estimate():
        chances, pairs = chances_of_a_mistake(rng, texts), []
        for seed in range(seeds):
            if folds:
                chances = chances_of_a_mistake(rng, texts)
            runs = [rng.random(texts) < own + rng.normal(0, luck) for own in chances]
            pairs.append([outcome(is_wrong, copies, seed if folds else None) for is_wrong in runs])
        return error_difference(pairs)

    assert 0.925 <= coverage([estimate() for _ in range(TRIALS)], TRUE_DIFFERENCE) <= 0.98


def test_so_does_one_for_macro_f1():
    rng = np.random.default_rng(0)

    def draw(rows):
        truth = rng.random((rows, 3)) < [0.5, 0.2, 0.08]
        luck = rng.random(truth.shape)
        return truth, [truth ^ (luck < 0.06) ^ (rng.random(truth.shape) < noise) for noise in (0.03, 0.01)]

    def as_lists(flags):
        return pa.ListArray.from_arrays(
            np.append(0, flags.sum(1).cumsum()), pa.array(list("abc")).take(flags.nonzero()[1])
        )

    def outcome(chosen, truth):
        table = pa.table({"label": as_lists(truth), "predicted": as_lists(chosen), "text_id": np.arange(len(truth))})
        return Outcome(error_of(chosen, truth), influences_of(table))

    truth, (first, second) = draw(1_000_000)
    samples = (draw(1000) for _ in range(TRIALS))
    estimates = [error_difference([[outcome(own, rows) for own in answers]]) for rows, answers in samples]
    assert 0.925 <= coverage(estimates, error_of(first, truth) - error_of(second, truth)) <= 0.98


def test_pairing_sees_what_each_errors_own_interval_would_hide_and_a_handful_of_rows_prove_nothing():
    rows = np.arange(1000)
    assert not error_difference([(outcome(rows < 310), outcome(rows < 300))]).may_be_zero
    assert error_difference([(outcome(rows < 304), outcome(rows < 300))]).may_be_zero


def test_a_ratio_of_times():
    ratio = time_ratio([(2, 1), (8, 1)])
    assert ratio.value == pytest.approx(4)
    assert ratio.interval == pytest.approx((4 / 2**12.706, 4 * 2**12.706), rel=1e-3)
    assert time_ratio([(3, 2)]).interval is None

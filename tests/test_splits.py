import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import HEADER, notes_of, prepare, tickets
from support import write_csv

from dpcnn import InputError
from dpcnn.data.splits import hold_out


def distinct_keys(count):
    return np.arange(count, dtype=np.uint64)


def validation_keys(corpus):
    return set(corpus.text_keys[corpus.val].tolist())


@pytest.mark.parametrize(
    ("sizes", "held"),
    [([200, 200], [20, 20]), ([1, 30], [0, 3]), ([2, 1], [1, 0]), ([2, 98], [1, 9]), ([90_000, 30_000], [7500, 2500])],
)
def test_validation_is_stratified_and_spares_a_classs_only_text(sizes, held):
    targets = np.repeat([0, 1], sizes)
    train, val = hold_out(targets, distinct_keys(len(targets)), 0)
    assert np.bincount(targets[val], minlength=2).tolist() == held
    assert sorted([*train, *val]) == list(range(len(targets)))


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=40), st.integers(0, 5))
def test_no_text_is_in_both_parts_and_no_class_leaves_training(rows, seed):
    keys, targets = np.array(rows).T
    train, val = hold_out(targets, keys.astype(np.uint64), seed)
    assert set(keys[train]).isdisjoint(keys[val])
    assert set(targets[train]) == set(targets)


def test_a_label_that_always_comes_with_a_rarer_one_is_scored():
    targets = np.zeros((40, 5), bool)
    targets[:3, 0] = True
    targets[[0, 1, 2], [1, 2, 2]] = True
    targets[3:20, 3] = True
    targets[10:30, 4] = True
    for seed in range(5):
        train, val = hold_out(targets, distinct_keys(40), seed)
        assert targets[train].any(0).all()
        assert targets[val].any(0).tolist() == [True, False, True, True, True]


def test_a_text_with_very_many_copies_does_not_swamp_validation():
    keys = np.concatenate([distinct_keys(20), np.zeros(200, np.uint64)])
    assert {len(hold_out(np.zeros(220, np.int64), keys, seed)[1]) for seed in range(30)} == {2}


def test_texts_with_equal_tokens_stay_together(tmp_path):
    rows = [(spelling(text), label) for text, label in tickets(60) for spelling in (str, str.upper, str.title)]
    corpus = prepare(write_csv(tmp_path / "a.csv", [HEADER, *rows]))
    assert (len(corpus.val), len(validation_keys(corpus))) == (18, 6)
    assert validation_keys(corpus).isdisjoint(corpus.text_keys[corpus.train].tolist())


def test_new_rows_in_any_order_move_almost_none(tmp_path):
    rows = tickets(5050)
    before = validation_keys(prepare(write_csv(tmp_path / "a.csv", [HEADER, *rows[:5000]])))
    path = write_csv(tmp_path / "b.csv", [HEADER, *reversed(rows)])
    assert len(before & validation_keys(prepare(path))) >= 490
    assert len(before & validation_keys(prepare(path, split_seed=1))) < 100


def test_a_class_that_cannot_be_scored_is_named(tmp_path):
    rows = [HEADER, *tickets(90), ("a theft", "rare"), ("another theft", "rare"), *[("a flood", "lone")] * 2]
    assert notes_of(prepare(write_csv(tmp_path / "a.csv", rows))).endswith("not scored there: 'lone'")


def test_one_text_for_each_label_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.csv: no label has two different texts"):
        prepare(write_csv(tmp_path / "a.csv", [HEADER, *tickets(3) * 4]))

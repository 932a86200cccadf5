import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import HEADER, notes_of, prepare, tickets
from support import refusal, train, write_csv

from dpcnn import InputError
from dpcnn.data.splits import assign_folds, hold_out, take_fraction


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


def test_each_row_is_in_one_fold_with_its_copies_and_no_fold_is_unlabelled_text(tmp_path):
    rows = [(spelling(text), label) for text, label in tickets(45) for spelling in (str, str.upper)]
    path = write_csv(tmp_path / "a.csv", [HEADER, *rows])
    folds = [prepare(path, folds=3, fold=fold, unlabeled=path) for fold in range(3)]
    assert sorted(np.concatenate([corpus.val for corpus in folds])) == list(range(90))
    for corpus in folds:
        assert sorted([*corpus.train, *corpus.val]) == list(range(90))
        assert corpus.count_labels(corpus.val).tolist() == [10, 10, 10]
        assert validation_keys(corpus).isdisjoint(corpus.text_keys[[*corpus.train, *corpus.unlabeled]].tolist())
    assert len({corpus.facts.labelled_key for corpus in folds}) == 1
    assert len({corpus.facts.content_key for corpus in folds}) == 3
    assert prepare(path, folds=5).facts.labelled_key != folds[0].facts.labelled_key


def test_a_fold_has_no_cap():
    assert np.bincount(assign_folds(np.arange(60_000) % 7, distinct_keys(60_000), 0, 2)).tolist() == [30_000] * 2


def test_a_fraction_keeps_each_class_and_lies_within_a_larger_one():
    targets = np.repeat([0, 1, 2], [200, 40, 2])
    small, large = (take_fraction(targets, distinct_keys(242), 0, share) for share in (0.1, 0.5))
    assert np.bincount(targets[small]).tolist() == [20, 4, 1]
    assert set(small) < set(large)


def test_a_fraction_is_judged_on_the_same_rows(tmp_path):
    path = write_csv(tmp_path / "a.csv", [HEADER, *tickets(300)])
    whole, part = prepare(path), prepare(path, fraction=0.2)
    assert (len(part.train), part.val.tolist(), len(part.unlabeled)) == (54, whole.val.tolist(), 0)
    assert part.facts.labelled_key == whole.facts.labelled_key
    assert part.facts.content_key != whole.facts.content_key


def test_a_label_that_a_fold_takes_whole_counts_as_a_mistake(tmp_path):
    path = write_csv(tmp_path / "a.csv", [HEADER, *tickets(30), ("a flood", "lone")])
    run = train(
        tmp_path / "run",
        "dataset=custom",
        f"dataset.train={path}",
        "dataset.folds=2",
        "blend=true",
        "trainer.max_steps=5",
    )
    assert [(own["rows"], own["recall"]) for own in run.result["val"]["labels"] if own["label"] == "lone"] == [(1, 0)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("dataset.train=DIR/train.csv dataset.folds=3 dataset.val=DIR/dev.csv", "both give the validation set"),
        ("dataset.dir=DIR dataset.folds=3", "dev.csv would not be used"),
        ("dataset.dir=DIR dataset.fold=1", "Add dataset.folds=5"),
        ("dataset.dir=DIR dataset.folds=3 dataset.fold=3", "from 0 to 2"),
        ("dataset.train=DIR/train.csv dataset.folds=31", "more than the 30 different"),
        ("dataset.dir=DIR dataset.fraction=10", "at most 1"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(tmp_path, capsys, overrides, message):
    for name in ("train.csv", "dev.csv"):
        write_csv(tmp_path / name, [HEADER, *tickets(30)])
    arguments = overrides.replace("DIR", str(tmp_path)).split()
    assert message in refusal(capsys, "train", "dataset=custom", *arguments, f"hydra.run.dir={tmp_path / 'run'}")

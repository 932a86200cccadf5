import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import HEADER, notes_of, prepare, read, saved, tickets
from support import write_csv

from dpcnn import InputError


def labels_of(tmp_path, cells, name="a.csv", **settings):
    if name.endswith(".csv"):
        path = write_csv(tmp_path / name, [HEADER, *((f"text {row}", cell) for row, cell in enumerate(cells))])
    else:
        path = saved(tmp_path, name, "".join(json.dumps({"text": "a text", "label": cell}) + "\n" for cell in cells))
    return [label for _, label in read(path, **settings)]


def relabelled(tmp_path, cells):
    rows = [(text, cells[row % len(cells)]) for row, (text, _) in enumerate(tickets(30))]
    return write_csv(tmp_path / "a.csv", [HEADER, *rows])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("a.csv", ["[1, 0, 1]", "[0, 1, 0]", "[0, 0, 0]"]),
        ("a.csv", ["[1. 0. 1.]", "[0. 1. 0.]", "[0. 0. 0.]"]),
        ("a.csv", ["1,0,1", "0,1,0", "0,0,0"]),
        ("a.jsonl", [[1.0, 0.0, 1.0], [0, 1, 0], [0, 0, 0]]),
        ("a.jsonl", [[True, False, True], [False, True, False], []]),
    ],
)
def test_lists_of_0_and_1_are_flags_by_position(tmp_path, name, cells):
    assert labels_of(tmp_path, cells, name) == [["0", "2"], ["1"], []]
    assert labels_of(tmp_path, cells, name, classes=["x", "y", "z"]) == [["x", "z"], ["y"], []]


def test_lists_of_other_lengths_are_not_flags(tmp_path):
    assert labels_of(tmp_path, ["[0, 1]", "[1]"]) == [["0", "1"], ["1"]]
    with pytest.raises(InputError, match=r"row 4: '\[0, 1\]' is not a list of 3 flags"):
        labels_of(tmp_path, ["[1, 0, 1]", "[0, 1, 0]", "[0, 1]"])


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (["['all', 'a']", "['all', 'b']", "['all']"], {}, r"every labelled row has 'all'.*dataset\.no_label='\[all\]'"),
        (["a", ""], {"classes": ["a", "b"]}, "too few labels"),
        ([""], {}, "has no label in the column 'label'"),
    ],
)
def test_labels_that_teach_nothing_are_refused(tmp_path, cells, settings, message):
    with pytest.raises(InputError, match=rf"a\.csv.*{message}"):
        prepare(relabelled(tmp_path, cells), **settings)


@pytest.mark.parametrize(
    ("name", "cells", "settings", "expected"),
    [
        ("a.csv", ["a", "", "#N/A", "#DIV/0!", "NULL"], {}, ["a", None, None, None, "NULL"]),
        ("a.csv", ["a", "null", "-1.0"], {"no_label": ["NULL", -1]}, ["a", None, None]),
        ("a.csv", ["Food, Drink", "Cars", ""], {}, ["Food, Drink", "Cars", None]),
        ("a.jsonl", [["a"], [], None, ["b"]], {}, ["a", None, None, "b"]),
        ("a.jsonl", [["a"], [], None], {"multilabel": True}, [["a"], [], None]),
        ("a.jsonl", [["a", "b"], [], "", None, "#N/A"], {}, [["a", "b"], [], [], None, None]),
        ("a.jsonl", [["a", "b"], ["a", "x"], ["x"]], {"no_label": "x"}, [["a", "b"], ["a"], None]),
    ],
)
def test_which_rows_have_no_label(tmp_path, name, cells, settings, expected):
    assert labels_of(tmp_path, cells, name, **settings) == expected


def test_flag_columns(tmp_path):
    path = saved(tmp_path, "a.csv", "text,x,y\none a,1,0\ntwo b,,1\nthree c,0,0\nfour d,,#N/A\n")
    assert [label for _, label in read(path)] == [["x"], ["y"], [], None]
    assert [label for _, label in read(path, multilabel=False)] == ["x", "y", None, None]
    path = saved(tmp_path, "b.csv", "text,x,y\none a,1,1\ntwo b,-1,-1\n")
    assert [label for _, label in read(path, label=["x", "y"], no_label=-1)] == [["x", "y"], None]
    with pytest.raises(InputError, match="row 2 has several labels"):
        read(path, label=["x", "y"], no_label=-1, multilabel=False)


def test_columns_of_label_names(tmp_path):
    path = saved(tmp_path, "a.csv", 'text,first,second\none,red,"big, old"\ntwo,,red\n')
    assert read(path, label=["first", "second"]) == [("one", ["big, old", "red"]), ("two", ["red"])]


def test_placeholders_are_noted(tmp_path):
    assert "add dataset.no_label='[-1,NULL]'" in notes_of(prepare(relabelled(tmp_path, ["a", "NULL", "-1"])))


def test_spellings_of_one_label_take_the_commonest(tmp_path):
    cells = ["Tax", "tax", "tax", "2.0", "2", "thé", "the\u0301", "thé\u200b", "thé", "07", "7", "1.10", "1.1"]
    assert labels_of(tmp_path, cells) == ["tax"] * 3 + ["2"] * 2 + ["thé"] * 4 + cells[-4:]
    assert labels_of(tmp_path, ["US", "us", "other"], classes=["US", "us"]) == ["US", "us", "other"]
    assert labels_of(tmp_path, ["1.0", "Low"], classes=["low", "high"]) == ["high", "low"]


def test_the_training_files_spelling_wins(tmp_path):
    test = write_csv(tmp_path / "test.csv", [HEADER, *[("text", "BILL")] * 50])
    corpus = prepare(write_csv(tmp_path / "a.csv", [HEADER, *tickets(9)]), test=test)
    assert (corpus.labels, corpus.unseen_labels) == (["bill", "door", "post"], [])


@pytest.mark.parametrize(
    "cells",
    [
        ["Car|Fix", "Car|Buy", "Van|Fix", "Van|Buy"],
        ["Car|Fix", "Car", "Van|Fix", "Van"],
        ["1,0", "1,5", "2,0", "2,5"],
        ["1", "1,5", "4,5", "4", "5"],
    ],
)
def test_cells_that_may_be_one_label_or_several_are_asked_about(tmp_path, cells):
    with pytest.raises(InputError, match=r"a\.csv, row \d: cannot tell .*dataset\.multilabel=false"):
        labels_of(tmp_path, cells)
    assert labels_of(tmp_path, cells, multilabel=False) == cells


def test_another_separator_is_suggested_and_used(tmp_path):
    path = relabelled(tmp_path, ["a#b, c", "a", "b, c"])
    assert "add dataset.label_separator='#'" in notes_of(prepare(path, multilabel=False))
    corpus = prepare(path, label_separator="#")
    assert (corpus.labels, corpus.multilabel) == (["a", "b, c"], True)


@pytest.mark.parametrize("cell", [{"a": 1.0, "b": 0.0}, '{"choices": ["a", "b"]}', [{"value": "a"}], [[0, 4, "a"]]])
def test_nested_json_is_no_label(tmp_path, cell):
    with pytest.raises(InputError, match=r"a\.jsonl, row 2: the label .* is nested JSON"):
        labels_of(tmp_path, ["a", cell], "a.jsonl")


def test_numbers_take_the_names_that_the_file_has(tmp_path):
    rows = [(text, row % 3, label) for row, (text, label) in enumerate(tickets(9))]
    path = write_csv(tmp_path / "a.csv", [("text", "label", "label_text"), ("a fee", "0.0", "BILL"), *rows])
    corpus = prepare(path, test=write_csv(tmp_path / "b.csv", [HEADER, ("numbers only", 2)]))
    assert (corpus.labels, corpus.targets[corpus.test].tolist()) == (["bill", "door", "post"], [2])
    with pytest.raises(InputError, match=r"b\.csv calls the label 2 'bill'"):
        prepare(path, test=write_csv(tmp_path / "b.csv", [("text", "label", "label_text"), ("text", 2, "bill")]))

    features = {"label": {"names": ["no", "yes"], "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"text": ["a", "b", "c"], "label": [1, 0, -1]}, metadata=metadata), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("a", "yes"), ("b", "no"), ("c", None)]

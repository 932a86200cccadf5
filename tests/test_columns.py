import re
import shlex

import pytest
from reading import HEADER, notes_of, prepare, tickets
from support import dpcnn, train, write_csv
from test_config import settings_of

from dpcnn import InputError
from dpcnn.config.arguments import split_arguments
from dpcnn.data.prepare import prepare_corpus
from dpcnn.data.sources.find import find_files

CELLS = {
    "body": lambda row, text, label: text,
    "title": lambda row, text, label: f"a word about case {row}",
    "label": lambda row, text, label: label,
    "code": lambda row, text, label: label.upper() + "1",
    "note": lambda row, text, label: f"passed to the {label} desk",
    "tier": lambda row, text, label: ["gold", "plain"][row % 2],
    "flag": lambda row, text, label: row % 2,
    "flop": lambda row, text, label: int(row % 3 == 0),
    "mail": lambda row, text, label: f"user{row % 28}@example.com",
    "date": lambda row, text, label: f"Tue May 05 10:11:{row} 2020",
}


def table(path, kinds, header=None):
    rows = [[CELLS[kind](row, *ticket) for kind in kinds.split()] for row, ticket in enumerate(tickets(30))]
    return write_csv(path, [header, *rows] if header else rows)


def prepare_as_typed(*arguments):
    dataset = settings_of(*split_arguments(["dataset=custom", *arguments])[0]).dataset
    return prepare_corpus(find_files(dataset), dataset)


@pytest.mark.parametrize(
    ("kinds", "header", "text", "label"),
    [
        ("title body label", ["Subject", "Description", "team"], ["Subject", "Description"], ["team"]),
        ("label title body", None, [1, 2], [0]),
        ("body tier label", ["text", "tags", "label"], ["text"], ["label"]),
        ("body code label", ["text", "code", "category"], ["text"], ["category"]),
        ("mail body label", ["from", "what they said", "team"], ["what they said"], ["team"]),
    ],
)
def test_the_one_possible_reading_is_taken(tmp_path, kinds, header, text, label):
    columns = prepare(table(tmp_path / "a.csv", kinds, header)).facts.columns["train"]
    assert (columns.text, columns.label) == (text, label)


@pytest.mark.parametrize(
    ("kinds", "header", "cause", "way_out"),
    [
        ("body tier label", ["text", "Tags", "Our team"], "which column holds the label", "dataset.label='Our team'"),
        ("body tier label", ["text", "topic", "a, [b]"], "which column holds the label", "dataset.label=2"),
        ("body title label", ["description", "comment", "label"], "holds the text", "dataset.text=description"),
        ("body note label", ["query", "description", "label"], "holds the text", "dataset.text=query"),
        ("label date body", None, "holds the text", "dataset.text=2"),
        ("note body label", ["title", "body", "label"], "'title' give the label away", "dataset.text=body"),
        ("body flag flop tier", ["text", "x", "y", "tier"], "each 0/1 column", "dataset.label='[x,y]'"),
        ("mail body", ["customer", "message"], "28 different values for 30 texts", "dataset.label=customer"),
    ],
)
def test_a_doubtful_guess_is_refused_with_a_setting_to_paste(tmp_path, kinds, header, cause, way_out):
    path = table(tmp_path / "a.csv", kinds, header)
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}.*{re.escape(way_out)}"):
        prepare(path)
    assert len(prepare_as_typed(f"dataset.train={path}", *shlex.split(way_out)).documents) == 30


def test_a_revealing_column_that_the_user_joins_is_noted(tmp_path):
    path = table(tmp_path / "a.csv", "body note label tier", ["body", "note", "label", "answer"])
    notes = notes_of(prepare(path, text=["body", "note"]))
    assert "the column 'note' gives the label away" in notes
    assert re.search("not used.*'answer'", notes)


def test_copied_rows_do_not_make_a_title_revealing(tmp_path):
    rows = [(f"title {row}", text, label) for row, (text, label) in enumerate(tickets(9))]
    corpus = prepare(write_csv(tmp_path / "a.csv", [("title", "body", "label"), *rows * 8]))
    assert not corpus.facts.revealing_columns


@pytest.mark.parametrize("header", [["text", "checked"], ["text", "target"], ["text", "other"], None])
def test_another_column_never_stands_in_for_the_label(tmp_path, header):
    path = table(tmp_path / "a.csv", "body flag flag flag", ["text", "label", "checked", "target"])
    with pytest.raises(InputError, match=r"b\.csv lacks the training file's label column 'label'"):
        prepare(path, test=table(tmp_path / "b.csv", "body flag", header))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Notes, if any", ["Notes, if any"]),
        ("Q1 [open]", ["Q1 [open]"]),
        ("[Q1 [open],Notes, if any]", ["Q1 [open]", "Notes, if any"]),
        ("['Notes, if any']", ["Notes, if any"]),
        ("[free]", ["[free]"]),
        ("cost ${x}", ["cost ${x}"]),
    ],
)
def test_awkward_column_names(tmp_path, value, expected):
    header = ["Notes, if any", "Q1 [open]", "[free]", "cost ${x}", "label"]
    path = table(tmp_path / "a.csv", "body title title title label", header)
    assert prepare_as_typed(f"dataset.train={path}", f"dataset.text={value}").facts.columns["train"].text == expected


def test_awkward_paths_and_lists_of_them(tmp_path, monkeypatch):
    folder = tmp_path / "${home}"
    folder.mkdir()
    monkeypatch.chdir(folder)
    names = ["${x}.csv", "it's (2).csv", "a,b.csv", "[old]"]
    for name in names:
        write_csv(folder / name, [HEADER, *tickets(9)])
        assert len(prepare_as_typed(f"dataset.train={name}").documents) == 9
    listed = "dataset.train=[${x}.csv, it's (2).csv,'a,b.csv']"
    assert len(prepare_as_typed(listed).documents) == 27
    once, _ = split_arguments([listed])
    assert split_arguments(once)[0] == split_arguments(["-m", listed])[0] == once

    run = train(tmp_path / "run", "dataset=custom", listed, "trainer.max_steps=1")
    dpcnn("train", f"resume={run.path}", "trainer.max_steps=2")
    assert run.result["updates"] == 2


def test_label_settings_as_typed():
    typed = ["dataset.no_label=[NULL,-1,#N/A,?]", "dataset.label_separator=#", "dataset.classes=a,b"]
    dataset = settings_of(*split_arguments(typed)[0]).dataset
    assert (dataset.no_label, dataset.label_separator) == (["NULL", "-1", "#N/A", "?"], "#")
    assert dataset.classes == ["a", "b"]

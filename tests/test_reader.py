import csv
import gzip
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from reading import HEADER, as_csv, read, saved
from support import write_csv

from dpcnn import InputError
from dpcnn.tables.reader import Reader
from dpcnn.tables.settings import Reading

ROWS = [
    ("the team won, at last", "体育"),
    ("null", "NA"),
    ('she said "no"; twice', "007"),
    ("rain again today and tomorrow", "None"),
    ("a late goal for the home side", "体育"),
    ("more of the same for now", "NA"),
]


CLEAN = as_csv([HEADER, *ROWS])
FORMS = {
    "clean.csv": CLEAN,
    "zipped.csv.gz": CLEAN,
    "UPPER.CSV": CLEAN,
    "semicolons.csv": as_csv([HEADER, *ROWS], delimiter=";"),
    "sep-line.csv": "sep=;\n" + as_csv([HEADER, *ROWS], delimiter=";"),
    "bom-crlf.csv": "\ufeff" + as_csv([HEADER, *ROWS], lineterminator="\r\n", quoting=csv.QUOTE_ALL),
    "empty-rows.csv": "\n" + as_csv([HEADER, ("", ""), *ROWS[:2], (), (" ",), *ROWS[2:], ("", "")]),
    "title.csv": as_csv([("Support export", ""), ("Made on", "Monday"), (), HEADER, *ROWS]),
    "title-unknown-names.csv": as_csv([("Export",), ("Inhalt", "Art"), *ROWS, *ROWS]),
    "no-header.csv": as_csv(ROWS),
    "label-first.csv": as_csv(row[::-1] for row in ROWS),
    "spaced-header.csv": as_csv([(" Text ", "LABEL "), *ROWS]),
    "spaced-labels.csv": as_csv([HEADER, *((text, f"{label} ") for text, label in ROWS)]),
    "trailing-commas.csv": as_csv((*row, "", "") for row in [HEADER, *ROWS]),
    "pandas-index.csv": as_csv([("", *HEADER), *((number, *row) for number, row in enumerate(ROWS))]),
    "joined.csv": as_csv([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
    "joined-with-boms.csv": "".join("\ufeff" + as_csv([HEADER, *part], quoting=1) for part in (ROWS[:3], ROWS[3:])),
    "array.json": json.dumps([{"text": text, "label": label} for text, label in ROWS], indent=1),
    "fast.csv": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "fast-with-tabs.csv": "".join(f"__label__{label}\t{text}\n" for text, label in ROWS),
    "prefixed.txt.csv": as_csv((f"__label__{label}", text) for text, label in ROWS),
    "prefixed.tsv": as_csv([HEADER, *((text, f"__label__{label}") for text, label in ROWS)], delimiter="\t"),
    "quoted.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "commas.txt": CLEAN,
    "raw.txt": "".join(f"{text}\t{label}\n" for text, label in ROWS),
    "lines.jsonl.gz": "".join(json.dumps({"label": label, "Text": text}) + "\n\n" for text, label in ROWS),
    "fast.txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    assert read(saved(tmp_path, name, FORMS[name])) == ROWS * (2 if "unknown" in name else 1)


def test_parquet_and_xlsx(tmp_path):
    pq.write_table(pa.table({"text": ["one two", None], "label": [1.0, 2.0]}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("one two", "1"), ("", "2")]

    book = openpyxl.Workbook()
    for row in [("Survey",), (), HEADER, *ROWS, (42, 3)]:
        book.active.append(row)
    book.create_sheet("Other", 0).append(["Read me"])
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [*ROWS, ("42", "3")]

    book["Other"].append(["second", "table"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"dataset\.sheet"):
        read(tmp_path / "a.xlsx")
    assert len(read(tmp_path / "a.xlsx", sheet="Sheet")) == 7


@given(
    st.lists(st.tuples(st.text(st.sampled_from("ab 字,;\t|\"\n\\'#"), max_size=15), st.sampled_from("xy")), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_whatever_a_csv_writer_saves_is_read_back(tmp_path_factory, rows, delimiter, ending, quoting):
    assume(not (delimiter == "\t" and any("\t" in text and "\n" in text for text, _ in rows)))  # may read as rows
    content = as_csv([HEADER, *rows], delimiter=delimiter, lineterminator=ending, quoting=quoting)
    found = read(saved(tmp_path_factory.mktemp("any"), "a.csv", content))
    assert [(text.strip(), label) for text, label in found] == [(text.strip(), label) for text, label in rows]


def test_quotes_in_an_unquoted_tsv_swallow_no_rows(tmp_path):
    rows = [('"unclosed at the start', "a"), ("a plain one", "b"), ('closed here"', "a")]
    content = "".join(f"{text}\t{label}\n" for text, label in rows)
    assert read(saved(tmp_path, "a.tsv", content + "trailing tab\tb\t\n")) == [*rows, ("trailing tab", "b")]


def test_columns_by_name_or_position_are_joined(tmp_path):
    path = write_csv(tmp_path / "a.csv", [("Kind", "Head", "Long Part"), ("x", "one", "two"), ("y", "", "three")])
    expected = [("one | two", "x"), ("three", "y")]
    assert read(path, text=["head", "long part"], label="KIND") == expected
    assert read(path, text=[1, 2], label=0, header=True) == expected


def test_a_huge_cell_and_another_encoding(tmp_path):
    assert read(write_csv(tmp_path / "a.csv", [HEADER, ("x" * 140_000, "a")])) == [("x" * 140_000, "a")]
    assert read(saved(tmp_path, "b.csv", CLEAN.encode("gbk")), encoding="gbk") == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("flags.csv", "id,comment_text,a,b\n1,one,1,1\n2,two,0,1\n3,thanks,0,0\n"),
        ("numpy.csv", "text,labels\none,['a' 'b']\ntwo,['b']\nthanks,[]\n"),
        ("bare.csv", 'text,tags\none,"[a, b]"\ntwo,[b]\nthanks,\n'),
        ("python.csv", "text,labels\none,\"['a', 'b']\"\ntwo,['b']\nthanks,[]\n"),
        (
            "lists.jsonl",
            "".join(
                f'{{"text":"{t}","labels":{k}}}\n'
                for t, k in [("one", '["a","b"]'), ("two", '["b"]'), ("thanks", "[]")]
            ),
        ),
        ("commas.txt", "__label__a, __label__b one\n__label__b two\nthanks\n"),
        ("fast.txt", "__label__a __label__b one\n__label__b two\nthanks\n"),
    ],
)
def test_multilabel_forms(tmp_path, name, content):
    assert read(saved(tmp_path, name, content)) == [("one", ["a", "b"]), ("two", ["b"]), ("thanks", [])]


def test_labels_that_recur_between_commas_are_lists(tmp_path):
    path = saved(
        tmp_path, "a.tsv", "so very good\t4,27\tid1\nnot so good\t4\tid2\njust some text\t27\tid3\nand more\t4\tid4\n"
    )
    assert [labels for _, labels in read(path, label=1)] == [["4", "27"], ["4"], ["27"], ["4"]]


def test_flag_columns_are_spelt_as_in_the_training_file(tmp_path):
    like = Reader(saved(tmp_path, "a.csv", "message,Question,Praise\nwhy so,1,0\nvery nice,0,1\n"), Reading()).columns
    for content in ("message,praise ,question\nwhy so,0,1\n", "why so,1,0\n"):
        (records,) = Reader(saved(tmp_path, "b.csv", content), Reading(), like=like)
        assert (records.texts, records.labels) == (["why so"], ['["Question"]'])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'text\na\n""\n\nb\n'),
        ("a.jsonl", '{"text":"a"}\n{"text":null}\n\n{"text":"b"}'),
        ("a.txt", "a\n\nb\n"),
    ],
)
def test_an_empty_text_keeps_its_place_for_prediction(tmp_path, name, content):
    (records,) = Reader(saved(tmp_path, name, content), Reading(), labelled=False)
    assert records.texts == ["a", "", "b"]


def test_a_comma_in_a_class_name_makes_no_list(tmp_path):
    rows = [("one", "Food, Drink"), ("two", "Cars"), ("three", "Food, Drink")]
    assert read(write_csv(tmp_path / "a.csv", [HEADER, *rows])) == rows


@pytest.mark.parametrize(
    ("name", "content", "settings", "message"),
    [
        ("gbk.csv", CLEAN.encode("gbk"), {}, r"gbk\.csv is not utf-8 text.*dataset\.encoding"),
        ("late.csv", (CLEAN * 3000).encode() + b"\xff,a", {}, r"dataset\.encoding"),
        ("tab.tsv", "text\tlabel\nfine\ta\nnot\tfine\tb\n", {}, r"tab\.tsv, row 3 has 3 cells"),
        ("short.csv", "text,label\nfine,a\nalone\nfine,b\n", {}, "row 3 has 1 cells"),
        ("open.csv", 'text,label\nfine,a\n"open,b\nlost,a\n', {}, "row 3: a quoted cell is not closed"),
        ("flag.csv", "text,a,b\nx,0,1\ny,2,0\n", {"label": ["a", "b"]}, "row 3: column 'a' holds '2'"),
        ("class.csv", "text,label\nx,3\n", {"classes": ["a", "b"]}, "row 2: the label '3' is neither"),
        ("name.csv", CLEAN, {"text": "body"}, r"no column 'body'.*'text', 'label'. Add dataset\.text=text"),
        ("twice.csv", "text,Text,label\na,b,c\n", {}, "more than one column"),
        ("two.csv", "text,topic,sentiment\na b,x,y\n", {}, r"which column holds the label.*dataset\.label"),
        ("unclear.csv", "Name,Land\nAnna,Peru\nOmar,Chad\n", {}, r"dataset\.header=true"),
        ("parts.csv", 'text,label\na,Home\nb,"Home, Garden"\n', {}, r"one label or several.*dataset\.multilabel"),
        ("commas.csv", "text,label\n" + "," * 25_000_001, {}, "line 2 is over the limit of 25,000,000 characters"),
        ("wide.csv", "text,label\n" + "," * 100_001, {}, "row 2 is over the limit of 100,000 columns"),
        ("cut.json", '[{"text": "a", "label": 1},\n{"te', {}, "line 2 is not JSON"),
        ("lists.json", '[["a", 1]]', {}, "row 1 is not a JSON object"),
        ("pushed.tsv", "text\tlabel\tnote\nok\ta\t\nok\tb\t\nwell\tbad\tb\t\n", {}, "row 4 has 4 cells"),
        ("title.csv", "Title,Review Body,label\nGood,it was very good,a\n", {}, "which column holds the text"),
        ("keys.jsonl", '{"text":"a","label":1}\n' * 1000 + '{"body":"a"}', {}, "row 1001 lacks the key"),
        ("empty.csv", "", {}, "no rows"),
        ("header.csv", "text,label\n", {}, "no rows"),
        ("bad.jsonl", '{"text": "a", "label": 1}\n{"text": \n', {}, "row 2 is not a JSON object"),
        ("key.jsonl", '{"text": "a", "label": 1}\n{"txt": "b", "label": 1}\n', {}, "row 2 lacks the key 'text'"),
        ("half.jsonl", '{"text": "\\ud83d", "label": 1}\n', {}, "row 1 holds half"),
        ("bad.parquet", "not parquet", {}, "damaged"),
        ("bad.xlsx", "not a workbook", {}, "damaged"),
        ("old.xls", "x", {}, "Save it as CSV"),
        ("long.csv", "text,label\nfine,a\n" + "a " * 1_000_001 + ",b\n", {}, "row 3 is over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_a_fault_is_named(tmp_path, name, content, settings, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, name, content), **settings)


def test_a_cut_off_gzip_file_is_refused(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-12])
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "a.csv.gz")


def test_a_fasttext_label_runs_to_the_tab(tmp_path):
    path = saved(tmp_path, "a.tsv", "__label__red wine\tdry and dark\n__label__red tea\thot and sweet\n")
    assert read(path) == [("dry and dark", "red wine"), ("hot and sweet", "red tea")]


def test_prefixed_labels_before_a_comma_are_never_split_at_spaces(tmp_path):
    rows = [("dry and dark", "red wine"), ("hot and sweet", "tea"), ("sweet and pale", "red wine")] * 2
    content = "".join(f"__label__{label},{text}\n" for text, label in rows)
    assert read(saved(tmp_path, "a.txt", content)) == rows
    with pytest.raises(InputError, match="row 1 has 1 cells"):
        read(saved(tmp_path, "b.txt", f"Export\n{content}"))


def test_a_comma_and_a_space_end_a_label_only_if_the_phrase_before_them_recurs(tmp_path):
    rows = [("dry and dark", "red wine"), ("hot and sweet", "tea"), ("sweet and pale", "red wine")]
    table = saved(tmp_path, "a.txt", "".join(f"__label__{label}, {text}\n" for text, label in rows))
    assert [(text.strip(), label) for text, label in read(table)] == rows
    rows = [("dry, and dark", "wine"), ("hot, and sweet", "tea"), ("sweet, and pale", "wine")]
    assert read(saved(tmp_path, "b.txt", "".join(f"__label__{label} {text}\n" for text, label in rows))) == rows


def test_a_folder_for_each_class(tmp_path):
    for name, text in {"no/1.txt": "dull\nfilm", "yes/1.txt": "fine film", "yes/.hidden": "x", "README": "x"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read(tmp_path) == [("dull\nfilm", "no"), ("fine film", "yes")]
    with pytest.raises(InputError, match=r"for each class.*dataset\.dir="):
        read(tmp_path / "yes")


def test_unused_parquet_columns_do_not_matter(tmp_path):
    table = {
        "text": ["one two", "three"],
        "label": ["a", "b"],
        "picture": [b"\xff\xd8", b"\x89"],
        "nested": [{"bytes": b"\xff"}, None],
        "seen": pa.array([1, 2**62], pa.timestamp("ns")),
        "never": pa.array([2**60, 2**61], pa.timestamp("us")),
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("one two", "a"), ("three", "b")]
    with pytest.raises(InputError, match="is not utf-8 text"):
        read(tmp_path / "a.parquet", text="picture")


def test_a_workbook_is_read_as_typed(tmp_path):
    book = openpyxl.Workbook()
    for row in [HEADER, ("one_x000D_\ntwo", "a"), ("=D so glad", "b"), ("plain", "#N/A"), ("=> see below", "a")]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    expected = [("one\r\ntwo", "a"), ("=D so glad", "b"), ("plain", None), ("=> see below", "a")]
    assert read(tmp_path / "a.xlsx") == expected

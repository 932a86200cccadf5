"""`dataset.format_version=1` gives the corpus that format 1 gave. The keys were computed by that release."""

import json

import openpyxl
import pytest
from reading import HEADER, as_csv, prepare, saved, tickets

ROWS = tickets(24)


def relabelled(*cells):
    return as_csv([HEADER, *((text, cells[row % len(cells)]) for row, (text, _) in enumerate(ROWS))])


def with_columns(header, cells):
    return as_csv([header, *(cells(row, text, label) for row, (text, label) in enumerate(ROWS))])


FILES = {
    "copies.csv": (as_csv([HEADER, *ROWS * 2, ("ดีมาก これは", "bill")]), {"split_seed": 4}),
    "spellings.csv": (relabelled("Tax", "tax", "1", "1.0", "#N/A", "__label__a", '{"a": 1}'), {}),
    "flag-lists.csv": (relabelled("[0, 1, 0]", "[1, 0, 0]"), {}),
    "one-empty-list.csv": (relabelled("['a']", "['b']", "[]"), {}),
    "hierarchy.csv": (relabelled("a|x", "a|y", "b|x", "b|y"), {}),
    "classes.csv": (relabelled("1", "2", "low"), {"classes": ["low", "high"], "first_class": 1}),
    "joined.csv": (as_csv([HEADER, *ROWS]) + "\ufeff" + as_csv([HEADER, *ROWS]), {}),
    "fast.tsv": ("".join(f"__label__{label}, __label__x y\t{text}\n" for text, label in ROWS), {}),
    "named.jsonl": ("".join(json.dumps({"text": t, "label": len(t), "label_text": k}) + "\n" for t, k in ROWS), {}),
    "tags.csv": (with_columns(["query", "comment", "tags", "team"], lambda n, t, k: [t, f"to {k}", n % 2, k]), {}),
    "flags.csv": (with_columns(["text", "x", "y"], lambda n, t, k: [t, n % 2 or "", ""]), {"label": ["x", "y"]}),
    "one-hot.csv": (with_columns(["text", "x", "y"], lambda n, t, k: [t, n % 2, 1 - n % 2]), {"multilabel": False}),
}
KEYS = {
    "copies.csv": ("cc0ad2a333b43c6c137ef5a7", "a6d81abcf4750bbbd8f22882"),
    "spellings.csv": ("0ec626fa10473362565074bb", "2c8d48621d1e3e917f635c82"),
    "flag-lists.csv": ("02d21658fc2f3e14befc2146", "f3f3aa22c5ee54a9f83f6be6"),
    "one-empty-list.csv": ("a8d96f98cf9d0228b858593d", "3930d63fbd18b434f4e3a3b4"),
    "hierarchy.csv": ("4819f47f2216f9ca7c40563a", "b1075d84e29accb72c22342b"),
    "classes.csv": ("6764137faaa588127347887a", "c119572ef37bf6176bd147ae"),
    "joined.csv": ("ee4845295a0cf8f3889e45fb", "f4136fc0a6233699ef25d2aa"),
    "fast.tsv": ("d64dbeb14bb1d0290ebefc80", "6c05363f6dbd1860d0a9c761"),
    "named.jsonl": ("1b44e3cee5d51522881c0e18", "78e24eee0d395916a67605d0"),
    "tags.csv": ("fcc16d40065a70fc6db1cd92", "3f3e941e5ffce817491952c8"),
    "flags.csv": ("ae37d4d046049e4afdbfb1f1", "407fa8854ff3e7773e14a272"),
    "one-hot.csv": ("5dbfecae52c3d9541f2e7854", "4e20a365c4c818d003f69460"),
}


def keys_of(corpus):
    return corpus.facts.content_key, corpus.facts.labelled_key


def save_workbook(path):
    book = openpyxl.Workbook()
    for row in [HEADER, *ROWS, ("one_x000D_two", "bill"), ("=D so glad", "post")]:
        book.active.append(row)
    book.save(path)
    return path


def save_folder(folder):
    for name, rows in {"train.csv": ROWS, "val.csv": ROWS[:3], "test.csv": ROWS[3:9], "more.csv": tickets(30)}.items():
        saved(folder, name, as_csv([HEADER, *rows]))
    return folder


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_the_keys_that_its_run_stored(tmp_path, name):
    content, settings = FILES[name]
    assert keys_of(prepare(saved(tmp_path, name, content), format_version=1, **settings)) == KEYS[name]


def test_a_workbook_keeps_its_escapes_and_empty_formulas(tmp_path):
    assert prepare(save_workbook(tmp_path / "a.xlsx"), format_version=1).facts.content_key == "92f7f23dfd74690b81ef5479"


def test_a_folder_gives_no_validation_file_and_one_off_tokens_are_kept(tmp_path):
    corpus = prepare(None, dir=str(save_folder(tmp_path)), unlabeled=tmp_path / "more.csv", format_version=1)
    assert keys_of(corpus) == ("ab505d680c86265d781ff231", "67b2bb8b9a8b67e051284cac")
    assert corpus.train_word_counts.tolist() == corpus.count_words(corpus.train).tolist()
    assert corpus.tokenizer_version == 1

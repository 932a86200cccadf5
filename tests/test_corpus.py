import gzip
import time

import pytest
from reading import HEADER, notes_of, prepare, saved, tickets
from support import train, write_csv, write_topics

from dpcnn import Classifier, InputError
from dpcnn.data import prepare as preparation
from dpcnn.data.checks import check_dataset
from dpcnn.data.settings import DatasetSettings, DownloadSettings
from dpcnn.data.sources.demo import demo_files
from dpcnn.data.summary import summarize
from dpcnn.pretrained.vector_file import read_vectors


def test_the_cache_follows_content_and_settings(tmp_path, monkeypatch):
    path = write_topics(tmp_path / "a.csv", 30, 0)
    keys = [prepare(path).key]
    assert prepare(write_topics(tmp_path / "moved.csv", 30, 0)).key == keys[0]
    keys.append(prepare(path, escapes=["br"]).key)
    path.write_text(path.read_text().replace("goal", "goat", 1))
    assert "goat" in prepare(path).words
    keys.append(prepare(path).key)
    monkeypatch.setattr("dpcnn.text.tokenizer.VERSION", 1)
    assert len({*keys, prepare(path).key}) == 4


def test_a_failed_preparation_leaves_nothing_in_the_cache(tmp_path, empty_cache):
    with pytest.raises(InputError):
        prepare(write_csv(tmp_path / "a.csv", [HEADER, ("a", "x"), ("b", "")]))
    assert not [path for path in (empty_cache / "corpora").iterdir() if path.is_dir()]


def test_the_summary_names_what_is_suspect(tmp_path):
    rows = [HEADER, *((f"text {n}", "Spam" if n % 2 else "ham ") for n in range(20)), ("", "spam")]
    test = write_csv(tmp_path / "test.csv", [HEADER, ("TEXT  1", "Spam"), ("1 text", "eggs")])
    val = write_csv(tmp_path / "val.csv", [HEADER, ("text zzqx", "ham")])
    unlabeled = write_csv(tmp_path / "more.csv", [("text",), ("1 text",), ("text zzqx",), ("new words",)])
    corpus = prepare(write_csv(tmp_path / "train.csv", rows), test=test, val=val, unlabeled=unlabeled)
    assert (corpus.labels, corpus.unseen_labels) == (["Spam", "ham"], ["eggs"])
    assert corpus.targets[corpus.test].tolist() == [0, 2]

    summary = "\n".join(text for _, text in summarize(corpus, corpus.train_word_counts > 0))
    for expected in [
        "21 training, 1 validation, 2 test, 1 unlabelled",
        "Spam 52.4%",
        "50.0% of validation tokens",
        "merged: 'spam' as 'Spam'",
        "were removed: 'ham'",
        "never seen in training, which count as mistakes: 'eggs'",
        "1 row(s) have an empty text",
        "1 test text(s) are duplicates",
        "2 unlabelled text(s) are also in validation or test",
    ]:
        assert expected in summary


def test_a_test_file_with_none_of_the_labels_is_refused(tmp_path):
    path = write_csv(tmp_path / "a.csv", [HEADER, *[("a", "one"), ("b", "two"), ("c", "one")]])
    with pytest.raises(InputError, match="Spell them alike"):
        prepare(path, test=write_csv(tmp_path / "b.csv", [HEADER, ("a", "1")]))


def test_rows_with_no_label_are_unlabelled_text_and_are_never_scored(tmp_path):
    rows = [HEADER, *tickets(30), ("spare words", ""), ("in the test", " "), ("", "#REF!")]
    test = write_csv(tmp_path / "test.csv", [HEADER, ("in the test", "bill"), ("not judged", "")])
    corpus = prepare(write_csv(tmp_path / "a.csv", rows), test=test)
    assert (len(corpus.train) + len(corpus.val), len(corpus.test)) == (30, 1)
    assert corpus.rows[corpus.unlabeled].tolist() == [32]
    assert "3 row(s) of the training file have no label" in notes_of(corpus)
    assert "1 row(s) of the test file have no label, and are left out" in notes_of(corpus)
    alone = prepare(write_csv(tmp_path / "b.csv", rows[:31]), test=test)
    assert alone.facts.labelled_key == corpus.facts.labelled_key
    assert alone.facts.content_key != corpus.facts.content_key


def test_copies_are_counted(tmp_path):
    rows = tickets(30)
    val = write_csv(tmp_path / "val.csv", [HEADER, *rows[:3], ("new", "bill")])
    conflicts = [(text.upper(), "post") for text, _ in rows[:2]]
    notes = notes_of(prepare(write_csv(tmp_path / "a.csv", [HEADER, *rows, *conflicts, rows[5]]), val=val))
    assert "2 training text(s) occur more than once with conflicting labels" in notes
    assert "3 validation text(s) are duplicates of training texts" in notes


def test_several_training_files_are_read_as_one(tmp_path):
    rows = tickets(30)
    first = write_csv(tmp_path / "a.csv", [HEADER, *rows[:20]])
    second = write_csv(tmp_path / "b.tsv", [row[::-1] for row in [HEADER, *rows[20:]]], delimiter="\t")
    whole = prepare(write_csv(tmp_path / "c.csv", [HEADER, *rows]))
    assert prepare([first, second]).facts.content_key == whole.facts.content_key


def test_a_folder_gives_its_files_in_any_format(tmp_path):
    def lines(rows):
        return "".join(f'{{"text": "{text}", "label": "{label}"}}\n' for text, label in rows)

    rows = tickets(39)
    saved(tmp_path, "train-00000-of-00002.jsonl", lines(rows[:20]))
    saved(tmp_path, "train-00001-of-00002.jsonl", lines(rows[20:30]))
    saved(tmp_path, "test.jsonl.gz", lines(rows[30:34]))
    dev = write_csv(tmp_path / "dev.csv", [HEADER, *rows[34:]])

    def sizes(**settings):
        corpus = prepare(None, dir=str(tmp_path), **settings)
        return len(corpus.train), len(corpus.val), len(corpus.test)

    assert sizes() == (30, 5, 4)
    assert sizes(test=dev) == (27, 3, 5)
    write_csv(tmp_path / "validation.csv", [HEADER, *rows[34:]])
    with pytest.raises(InputError, match=r"more than one val file. Add dataset\.val="):
        sizes()


def test_a_dataset_of_any_name_is_the_users_own_files(tmp_path):
    path = write_csv(tmp_path / "a.csv", [HEADER, *tickets(30)])
    check_dataset(DatasetSettings(name="mine", train=[str(path)]))
    assert len(prepare(path, name="mine").train) == 27
    with pytest.raises(InputError, match="dataset=mine needs a file"):
        check_dataset(DatasetSettings(name="mine"))
    with pytest.raises(InputError, match="there is no file /no/such"):
        check_dataset(DatasetSettings(name="mine", train=[str(path), "/no/such"]))


def test_a_token_of_one_text_has_no_count_except_in_a_benchmark(tmp_path, monkeypatch):
    monkeypatch.setattr("dpcnn.data.corpus._TOKENS_PER_CHUNK", 20)
    secret = ("pin 7731 pin 7731 shared", "bill")
    rows = [HEADER, secret, *tickets(30), secret, ("also shared", "post"), ("my pin", "")]
    path = write_csv(tmp_path / "train.csv", rows)
    val = write_csv(tmp_path / "test.csv", [HEADER, ("7731", "bill")])

    def counts(corpus, kind):
        return [getattr(corpus, kind)[corpus.words.index(word)] for word in ("7731", "pin", "shared")]

    corpus = prepare(path, val=val)
    assert counts(corpus, "train_word_counts") == [0, 0, 3]
    assert counts(corpus, "pretraining_word_counts") == [0, 5, 3]
    benchmark = prepare(None, dir=str(tmp_path), val=val, download=DownloadSettings("", "", []))
    assert counts(benchmark, "train_word_counts") == [4, 4, 3]


def test_a_secret_is_not_in_the_model(tmp_path):
    rows = [HEADER, *tickets(30), *[("my password is zq7hunter", "bill")] * 6]
    path = write_csv(tmp_path / "a.csv", rows)
    settings = ["tv=paper", "tv.dim=4", "tv.epochs=1", "trainer.max_steps=1", f"dataset.val={path}"]
    run = train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", *settings)
    assert "invoice" in Classifier.load(run.model).vocabulary.words
    assert not any(b"zq7hunter" in file.read_bytes() for file in run.model.iterdir())


@pytest.mark.parametrize("setting", ["baseline=true", "tv=paper"])
def test_a_set_with_no_token_left_still_trains(tmp_path, capsys, setting):
    path = write_csv(tmp_path / "a.csv", [HEADER, ("aa bb", "x"), ("cc dd", "y"), ("ee ff", "x"), ("gg", "y")])
    run = train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", "trainer.max_steps=1", setting)
    assert "the model knows none" in capsys.readouterr().out
    assert Classifier.load(run.model).predict(["aa"])[0] in ("x", "y")


def test_a_file_that_is_rewritten_while_it_is_read_is_refused(tmp_path, empty_cache, monkeypatch):
    path = write_csv(tmp_path / "a.csv", [HEADER, *tickets(40)])
    encode_files = preparation.encode_files

    def read_while_half_written(*arguments):
        write_csv(path, [HEADER, *tickets(10)])
        encoded = encode_files(*arguments)
        time.sleep(0.02)
        write_csv(path, [HEADER, *tickets(40)])
        return encoded

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"a\.csv changed while it was read"):
        patch.setattr(preparation, "encode_files", read_while_half_written)
        prepare(path)
    assert len(prepare(path).documents) == 40


def test_the_demo_is_real_text_in_six_areas():
    training, test = demo_files(2)
    corpus = prepare(training, test=test)
    assert len(corpus.labels) == 6
    assert corpus.train_label_counts.min() > 100
    assert "socket" in corpus.words


@pytest.mark.parametrize("name", ["glove.txt", "fast.vec.gz"])
def test_word_vector_files(tmp_path, name):
    text = "Apple 1 2 \napple 3 4 \n. . . 0 0 \nother 5 6 \nrare 7 8 \npear 9 1e1 \n"
    (tmp_path / name).write_bytes(gzip.compress(f"6 2\n{text}".encode()) if ".gz" in name else text.encode())
    words, table = read_vectors(tmp_path / name, {"apple", "pear"}, 3)
    assert dict(zip(words, table.tolist(), strict=True)) == {"apple": [1, 2], "pear": [9, 10], "other": [5, 6]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nb 1\n", "line 2 has 1 values"),
        (b"a 1 x\n", "line 1 has a value that is not a number"),
        (b"a 1 nan\n", "not finite"),
        (b"1 2\na \xff\xfe\x80\n", r"not \.bin"),
        (b"z 1 2\n", "none of the training text's words"),
    ],
)
def test_a_bad_vector_file_is_named(tmp_path, content, message):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / "v.txt", {"a"}, 10)

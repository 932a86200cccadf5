import gzip
import subprocess
import sys

import numpy as np
import pytest
from support import write_csv, write_topics

from dpcnn import InputError
from dpcnn.data.prepare import Files, prepare_corpus
from dpcnn.data.sources.demo import demo_files
from dpcnn.data.splits import hold_out
from dpcnn.data.summary import summarize
from dpcnn.pretrained.vector_file import read_vectors
from dpcnn.tables.settings import Reading

HEADER = ("text", "label")


def prepare(path, **files):
    return prepare_corpus(Files(path, **files), Reading(), 0)


@pytest.mark.parametrize(
    ("sizes", "held"),
    [([200, 200], [20, 20]), ([1, 30], [0, 3]), ([2, 1], [1, 0]), ([90_000, 30_000], [7500, 2500])],
)
def test_validation_is_stratified_and_spares_a_classs_only_row(sizes, held):
    targets = np.repeat([0, 1], sizes)
    train, val = hold_out(targets, 0)
    assert np.bincount(targets[val], minlength=2).tolist() == held
    assert sorted([*train, *val]) == list(range(len(targets)))


def test_a_column_of_unique_labels_is_refused():
    with pytest.raises(InputError, match="No label has two rows"):
        hold_out(np.arange(5), 0)


def test_the_cache_follows_content_and_settings(tmp_path, monkeypatch):
    path = write_topics(tmp_path / "a.csv", 30, 0)
    keys = [prepare(path).key]
    assert prepare(write_topics(tmp_path / "moved.csv", 30, 0)).key == keys[0]
    keys.append(prepare_corpus(Files(path), Reading(escapes=["br"]), 0).key)
    path.write_text(path.read_text().replace("goal", "goat", 1))
    assert "goat" in prepare(path).words
    keys.append(prepare(path).key)
    monkeypatch.setattr("dpcnn.text.tokenizer.VERSION", 99)
    assert len({*keys, prepare(path).key}) == 4


def test_a_failed_preparation_leaves_nothing_in_the_cache(tmp_path, empty_cache):
    with pytest.raises(InputError):
        prepare(write_csv(tmp_path / "a.csv", [HEADER, ("a", "x"), ("b", "")]))
    assert not [path for path in (empty_cache / "corpora").iterdir() if path.is_dir()]


def test_jobs_that_start_together_build_once(tmp_path, empty_cache):
    script = f"""if True:
        import time
        from dpcnn.storage import cached
        def build(folder):
            open({str(tmp_path / "builds")!r}, "a").write("x")
            time.sleep(1)
            (folder / "done").write_text("whole")
        print((cached("kind", "key", build) / "done").read_text())"""
    jobs = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert [job.communicate()[0] for job in jobs] == ["whole\n"] * 3
    assert (tmp_path / "builds").read_text() == "x"


def test_the_summary_names_what_is_suspect(tmp_path):
    rows = [HEADER, *((f"text {n}", "Spam" if n % 2 else "ham ") for n in range(20)), ("", "spam")]
    test = write_csv(tmp_path / "test.csv", [HEADER, ("TEXT  1", "Spam"), ("1 text", "eggs")])
    val = write_csv(tmp_path / "val.csv", [HEADER, ("text zzqx", "ham")])
    unlabeled = write_csv(tmp_path / "more.csv", [("text",), ("1 text",), ("text zzqx",), ("new words",)])
    corpus = prepare(write_csv(tmp_path / "train.csv", rows), test=test, val=val, unlabeled=unlabeled)
    assert (corpus.labels, corpus.unseen_labels) == (["Spam", "ham", "spam"], ["eggs"])
    assert corpus.targets[corpus.test].tolist() == [0, 3]

    summary = "\n".join(text for _, text in summarize(corpus, corpus.train_word_counts > 0))
    for expected in [
        "21 training, 1 validation, 2 test, 1 unlabelled",
        "Spam 47.6%",
        "50.0% of validation tokens",
        "kept apart: 'Spam', 'spam'",
        "were removed: 'ham'",
        "never seen in training, which count as mistakes: 'eggs'",
        "1 row(s) have an empty text",
        "1 test text(s) are duplicates",
        "2 unlabelled text(s) are also in validation or test",
    ]:
        assert expected in summary


def test_a_test_file_with_none_of_the_labels_is_refused(tmp_path):
    train = write_csv(tmp_path / "a.csv", [HEADER, *[("a", "1.0"), ("b", "2.0")] * 2])
    with pytest.raises(InputError, match="Spell them alike"):
        prepare(train, test=write_csv(tmp_path / "b.csv", [HEADER, ("a", "1")]))


def test_the_demo_is_real_text_in_six_areas():
    train, test = demo_files()
    corpus = prepare(train, test=test)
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

"""From rows to answers, through Python and the commands, with a model whose scores are known."""

import csv
import io
import json
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from reading import HEADER, output_of, saved
from support import dpcnn, refusal, write_csv

from dpcnn import InputError
from dpcnn.inference.answers import Answers
from dpcnn.inference.calibration import expected_calibration_error
from dpcnn.inference.description import Description
from dpcnn.inference.predictor import Predictor
from dpcnn.tables.columns import FileColumns
from dpcnn.tables.settings import Reading
from dpcnn.text.vocabulary import Vocabulary


class WordCounter(Predictor):
    """Each of the words a, b and c triples the odds of the label in that place."""

    def __init__(self, labels=("x", "y", "z"), text=("text",), thresholds=None, escapes=(), **settings):
        columns = FileColumns(list(text), ["label"], len(text) + 1, 0)
        description = Description(list(labels), thresholds, Reading(escapes=list(escapes)), columns, **settings)
        super().__init__(description, Vocabulary(["a", "b", "c", "|", "ดีมาก"]))

    def logits(self, documents, characters):
        odds = np.ones((len(documents), len(self.description.labels)), np.float32)
        for label in range(3):
            odds[:, label] = 3.0 ** documents.sum_each((documents.ids == label + 1).astype(int))
        return np.log(odds / 2)


@pytest.fixture
def serve(monkeypatch):
    """Makes the commands load this model."""

    def serve(**settings):
        model = WordCounter(**settings)
        monkeypatch.setattr("dpcnn.commands.models.OnnxClassifier.load", lambda path: model)
        return model

    return serve


def predicted(capsys, *arguments):
    return list(csv.DictReader(io.StringIO(output_of(capsys, "predict", "m.onnx", "--format", "csv", *arguments))))


def evaluated(capsys, *arguments):
    dpcnn("evaluate", "m.onnx", *arguments, "--json")
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


def test_columns_are_joined_as_in_training():
    model = WordCounter(text=["Subject", "Body"])
    columns = {"body": ["b b", None, 7], "other": ["c c c"] * 3, "Subject": ["a", "c", "a"]}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    table = pa.table(columns | {"body": ["b b", None, "7"]})
    for data in (columns, rows, table):
        assert [tokens.as_lists() for tokens in model.tokenize(data)] == [
            [["a", "|", "b", "b"], ["c"], ["a", "|", "7"]]
        ]
    frame = pytest.importorskip("pandas").DataFrame(columns)
    assert model.predict(frame) == model.predict(frame.astype("string")) == ["y", "z", "x"]
    assert model.predict(frame["Subject"]) == ["x", "z", "x"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"Subject": ["a"]}, "reads the column.* 'Subject', 'Body'"),
        ({"Subject": "a", "Body": "b"}, r"For one row, pass \[row\]"),
        ({"Subject": ["a"], "Body": []}, "differ in length"),
        ([("a", "b")], "Text 0 is tuple"),
        (None, "not one NoneType"),
        (["a", "\ud83d"], "Text 1 holds half"),
    ],
)
def test_anything_else_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        WordCounter(text=["Subject", "Body"]).predict(data)


def test_escapes_are_undone_once_in_every_interface(serve, tmp_path, capsys):
    model = serve(escapes=["backslash"])
    texts = [r"q\nb", r"q\\nb"]
    path = write_csv(tmp_path / "a.csv", [("text",), *zip(texts)])
    assert model.predict(texts) == ["y", "x"]
    for arguments in (texts, ["--input", path]):
        assert [row["label"] for row in predicted(capsys, *arguments)] == ["y", "x"]


def test_a_model_keeps_its_tokeniser():
    models = [WordCounter(tokenizer_version=version) for version in (1, 2)]
    assert [model.count_known_words(next(model.tokenize(["ดีมาก"]))).tolist() for model in models] == [[1], [0]]


def test_each_row_gets_an_answer_or_an_empty_one(serve, tmp_path, capsys):
    serve(text=["Subject", "Body"])
    content = "Case No,Subject,Body\n-B4,a,a\n,,\n\nCase No,Subject,Body\n-2+cmd|x,qq,zz\n=1,b,\n"
    rows = predicted(capsys, "--input", saved(tmp_path, "a.csv", content), "--id", "case no", "--top-k", 2)
    assert [(row["row"], row["Case No"], row["label"], row["label_2"], row["known_words"]) for row in rows] == [
        ("2", "-B4", "x", "y", "2"),
        *((number, "", "", "", "0") for number in "345"),
        ("6", "'-2+cmd|x", "x", "y", "0"),
        ("7", "'=1", "y", "x", "1"),
    ]
    serve()
    rows = predicted(capsys, "--input", saved(tmp_path, "b.csv", "text\na\n\nc\n"))
    assert [(row["row"], row["label"]) for row in rows] == [("2", "x"), ("3", ""), ("4", "z")]


def test_the_inputs_columns_are_kept_under_their_names(serve, tmp_path, capsys):
    serve()
    path = write_csv(tmp_path / "a.csv", [("Notes, if any", "Label", "row"), ("b", "=mine", "7")])
    expected = {"input_row": "2", "Notes, if any": "b", "Label": "'=mine", "row": "7", "predicted_label": "y"}
    rows = predicted(capsys, "--input", path, "--keep-columns", "--text", "Notes, if any")
    assert rows == [expected | {"score": "0.6", "known_words": "1"}]
    path = saved(tmp_path, "a.jsonl", '{"Key": "k", "Text": "c"}\n')
    record = json.loads(output_of(capsys, "predict", "m.onnx", "--input", path, "--keep-columns", "--format", "jsonl"))
    assert record == {"row": 1, "Key": "k", "Text": "c", "label": "z", "score": 0.6, "known_words": 1}


def test_doubtful_texts_are_left_unanswered(serve, capsys):
    texts = ["a a", "a", "q"]
    assert serve().predict(texts, min_score=0.7) == ["x", None, None]
    assert [row["label"] for row in predicted(capsys, *texts, "--min-score", 0.7)] == ["x", "", ""]
    assert serve(thresholds=[0.5] * 3).predict(texts, min_score=0.65) == [["x"], None, []]
    rows = predicted(capsys, *texts, "--min-score", 0.65)
    assert [(row["labels"], row["answered"]) for row in rows] == [("x", "1"), ("", "0"), ("", "1")]


def test_expected_calibration_error():
    answers = Answers(np.zeros(4, int), np.array([1.0, 0.95, 0.5, 0.5]))
    assert expected_calibration_error(answers, np.array([0, 1, 0, 1])) == pytest.approx(0.95 / 4)
    flags = Answers.of(np.array([[0.9, 0.2]]), [0.5, 0.5])
    assert expected_calibration_error(flags, np.array([[True, False]])) == pytest.approx(0.15)


def test_evaluate_shows_thresholds_and_lists_mistakes(serve, tmp_path, capsys):
    serve()
    rows = [HEADER, ("a a", "X"), ("b", "x"), ("c", ""), ("=b b b", "x"), ("b b", "y")]
    path = write_csv(tmp_path / "a.csv", rows)
    figures, notes = evaluated(capsys, path, "--mistakes", tmp_path / "wrong.csv")
    assert (figures["rows"], figures["error"]) == (4, 50)
    assert {"min_score": 0.7, "answered": 0.75, "error": 100 / 3} in figures["calibration"]["thresholds"]
    assert "1 row(s) have no label" in notes
    assert "no row here, so their recall is unknown: 'z'" in notes
    assert list(csv.reader((tmp_path / "wrong.csv").read_text().splitlines())) == [
        ["row", "text", "given", "predicted", "score"],
        ["5", "'=b b b", "x", "y", "0.931035"],
        ["3", "b", "x", "y", "0.6"],
    ]
    shown = " ".join(output_of(capsys, "evaluate", "m.onnx", path).split())
    assert "95% interval 15.00% to 85.00%" in shown
    assert "0.7 75.0% 33.33%" in shown
    assert "would be lost" in refusal(capsys, "evaluate", "m.onnx", path, "--mistakes", path)


def test_mistakes_with_several_labels(serve, tmp_path, capsys):
    serve(thresholds=[0.5] * 3)
    path = write_csv(tmp_path / "a.csv", [HEADER, ("a", "x,y"), ("a b", "x,y"), ("c c", "")])
    evaluated(capsys, path, "--mistakes", tmp_path / "wrong.jsonl")
    assert list(map(json.loads, (tmp_path / "wrong.jsonl").read_text().splitlines())) == [
        {"row": 4, "text": "c c", "given": [], "predicted": ["z"], "score": 0.818182},
        {"row": 2, "text": "a", "given": ["x", "y"], "predicted": ["x"], "score": 0.666667},
    ]


def test_evaluate_says_when_one_class_is_predicted(serve, tmp_path, capsys):
    serve()
    _, notes = evaluated(capsys, write_csv(tmp_path / "a.csv", [HEADER, ("q", "x"), ("r", "y")]))
    assert "predicts one class for every row: 'x'" in notes


def test_evaluate_scores_no_other_column_unasked(serve, tmp_path, capsys):
    serve(labels="012")
    path = write_csv(tmp_path / "a.csv", [("text", "checked"), ("a", 0), ("b", 1), ("b b", 1)])
    assert refusal(capsys, "evaluate", "m.onnx", path).endswith("say so: --label=checked")
    assert evaluated(capsys, path, "--label=checked")[0]["error"] == 0


@pytest.mark.parametrize(
    ("labels", "name", "content"),
    [
        (["Tax", "tax", "#N/A"], "a.csv", "text,label\na,Tax\nb,tax\nc,#N/A\n"),
        (["1", "1.0", "2"], "a.csv", "text,label,label_text\na,1,low\nb,1.0,low\nc,2,high\n"),
        (["x", "x,", "red"], "a.txt", "__label__x a\n__label__x, b\n__label__red wine\tc\n"),
        (["__label__x", "__label__y", '{"a": 1}'], "a.csv", '__label__x,a a\n__label__y,b b\n"{""a"": 1}",c c\n'),
    ],
)
def test_a_model_of_format_1_keeps_its_labels(serve, tmp_path, capsys, labels, name, content):
    serve(labels=labels, data_format_version=1)
    options = ["--header=false", "--label=0"] if content.startswith("__label__x,") else []
    figures, _ = evaluated(capsys, saved(tmp_path, name, content), *options)
    assert (figures["rows"], figures["error"]) == (3, 0)


def test_memory_does_not_grow_with_rows_times_labels(serve, tmp_path, capsys):
    model = serve(labels=[f"label {index}" for index in range(10_000)])
    path = write_csv(tmp_path / "a.csv", [HEADER, *[("b", "label 1")] * 6000])
    tracemalloc.start()
    assert set(model.predict(["b"] * 6000)) == {"label 1"}
    assert {row["label"] for row in predicted(capsys, "--input", path)} == {"label 1"}
    assert evaluated(capsys, path)[0]["error"] == 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # all the scores would take 240 MB


def test_an_outside_networks_class_is_imported_from_the_working_folder(tmp_path, monkeypatch, capsys):
    (tmp_path / "my_own_network.py").write_text("class Tiny: pass\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # restores sys.path afterwards
    calls = []
    monkeypatch.setattr("dpcnn.Classifier.load", lambda *_, **settings: calls.append(settings) or WordCounter())
    dpcnn("predict", "MODEL", "a")
    dpcnn("predict", "MODEL", "a", "--network", "my_own_network.Tiny")
    assert "network" not in calls[0]
    assert calls[1]["network"].__name__ == "Tiny"
    assert "has no class Huge" in refusal(capsys, "predict", "MODEL", "a", "--network", "my_own_network.Huge")

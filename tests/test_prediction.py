import csv
import io
import json
import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from reading import output_of
from support import FILLER, TOPICS, dpcnn, refusal, write_csv

from dpcnn import Classifier, InputError
from dpcnn.inference.explain import explain

TEXTS = ["", "goal", "the soup", "we saw rain and frost " * 600]


def test_a_moved_model_labels_strings(run, tmp_path):
    model = Classifier.load(shutil.copytree(run.model, tmp_path / "moved"))
    assert model.labels == list(TOPICS)
    assert model.predict(["GARLIC soup!", "a goal in the match"]) == ["food", "sport"]
    assert model.predict([]) == []
    probabilities = model.predict_proba(iter([*TEXTS, "球队赢了"]))
    np.testing.assert_allclose(probabilities.sum(1), np.ones(5), atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(["the soup"])[0], probabilities[2], atol=1e-5)


def test_bfloat16_on_request_stays_close(full_run, monkeypatch):
    monkeypatch.setattr("dpcnn.inference.classifier.has_bfloat16", lambda device: True)
    exact, fast = (Classifier.load(full_run.model, bfloat16=on).predict_proba(TEXTS) for on in (False, True))
    assert 0 < np.abs(exact - fast).max() < 0.03


@pytest.mark.parametrize(("texts", "message"), [("one", "list of texts"), (["a", None], "Text 1 is NoneType")])
def test_what_is_not_a_list_of_texts_is_refused(run, texts, message):
    with pytest.raises(InputError, match=message):
        Classifier.load(run.model).predict(texts)


@pytest.mark.slow
def test_prediction_imports_no_training_stack(full_run):
    script = f"""if True:
        import sys
        from dpcnn.cli import main
        main(["predict", {str(full_run.model)!r}])
        assert not {{"pytorch_lightning", "hydra", "wandb", "transformers"}} & set(sys.modules)"""
    ending = subprocess.run([sys.executable, "-c", script], input=b"soup oven\r\n\nrain storm", capture_output=True)
    assert (ending.returncode, ending.stderr) == (0, b"")
    rows = list(csv.DictReader(io.StringIO(ending.stdout.decode())))
    assert [(row["text"], row["known_words"]) for row in rows] == [("soup oven", "2"), ("", "0"), ("rain storm", "2")]


@pytest.mark.parametrize("name", ["run", "full_run", "multilabel_run"])
def test_a_reloaded_model_scores_what_training_reported(name, request, capsys):
    finished = request.getfixturevalue(name)
    test_file = next(
        line[8:] for line in (finished.path / "config.yaml").read_text().splitlines() if line.startswith("  test:")
    )
    test_file = finished.path.parent / "test.csv" if test_file == "null" else test_file
    found = json.loads(output_of(capsys, "evaluate", finished.model, test_file, "--json"))
    assert found.pop("calibration")["thresholds"]
    assert found == finished.result["test"]
    assert f"{finished.result['test_error']:.2f}%" in output_of(capsys, "evaluate", finished.model, test_file)


def test_evaluate_shows_the_matrix_and_counts_unseen_labels(run, tmp_path, capsys):
    path = write_csv(tmp_path / "a.csv", [("Category", "Body"), ("food", "soup oven"), ("travel", "goal match")])
    lines = [line.split() for line in output_of(capsys, "evaluate", run.model, path).splitlines()]
    assert ["Error", "50.00%"] in lines
    assert ["travel", "0", "1", "0", "0"] in lines
    write_csv(path, [("label", "text"), ("1", "soup")])
    assert "Check --label" in refusal(capsys, "evaluate", run.model, path)


def test_the_terminal_form(run, capsys):
    lines = output_of(capsys, "predict", run.model, "zzqx\x1b[2J", "--top-k", 5, "soup oven").splitlines()
    assert "(no known word)" in lines[0]
    assert "\x1b" not in lines[0]
    assert lines[2].startswith("food 0.")
    assert lines[3].startswith("  top 3: food")


def test_files_keep_order_and_ids_and_text_stays_text(run, tmp_path, monkeypatch):
    monkeypatch.setattr("dpcnn.tables.reader._BATCH_CELLS", 4)
    rows = [("007", "=soup(oven)"), ("1e5", "+goal match"), ("@x", "rain\nstorm"), ("-4", "a;=1+1")]
    path = write_csv(tmp_path / "in.csv", [("ID", "text"), *rows])
    for name in ("out.csv", "out.jsonl"):
        dpcnn("predict", run.model, "--input", path, "--output", tmp_path / name, "--top-k", 2)

    records = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [(record["ID"], record["text"]) for record in records] == rows
    assert [record["label"] for record in records[:3]] == list(TOPICS)
    table = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    assert [row["ID"] for row in table] == ["007", "1e5", "'@x", "-4"]
    assert [row["text"] for row in table] == ["'=soup(oven)", "'+goal match", "rain\nstorm", "a;=1+1"]
    assert [row["label_2"] for row in table] == [record["top"][1]["label"] for record in records]


def test_a_failed_prediction_loses_no_file(run, tmp_path, capsys):
    path, output = (
        write_csv(tmp_path / "in.csv", [("text", "n"), *[("a", 1)] * 2000, ("b", 1, 2)]),
        tmp_path / "out.csv",
    )
    output.write_text("earlier")
    assert "row 2002" in refusal(capsys, "predict", run.model, "--input", path, "--output", output)
    assert "would be lost" in refusal(capsys, "predict", run.model, "--input", output, "--output", output)
    assert output.read_text() == "earlier"


def test_multilabel_answers_and_a_kaggle_submission(multilabel_run, tmp_path, capsys):
    assert Classifier.load(multilabel_run.model).predict(["soup oven and goal match", "we saw"]) == [
        ["food", "sport"],
        [],
    ]
    path = write_csv(tmp_path / "test.csv", [("id", "comment_text"), ("00ab", "rain storm")])
    header, row = output_of(capsys, "predict", multilabel_run.model, "--input", path, "--format", "kaggle").splitlines()
    assert header == "id,food,sport,weather"
    assert [cell if cell == "00ab" else round(float(cell)) for cell in row.split(",")] == ["00ab", 0, 0, 1]


def test_deleting_the_explanation_costs_more_than_deleting_at_random(run, capsys):
    model, rng, explained, at_random = Classifier.load(run.model), random.Random(0), [], []
    for label, words in enumerate(list(TOPICS.values()) * 5):
        label, tokens = label % 3, rng.choices(FILLER, k=30)
        tokens.insert(rng.randrange(30), " ".join(rng.sample(words, 2)))
        tokens = " ".join(tokens).split()
        best = explain(model, tokens, label)[0]
        for scores, start in ((explained, best.start), (at_random, rng.randrange(len(tokens) - 3))):
            scores.append(model.predict_proba([" ".join(tokens[:start] + tokens[start + 3 :])])[0, label])
    assert np.mean(explained) < np.mean(at_random) - 0.2
    assert "for sport: goal" in output_of(capsys, "predict", run.model, "the goal", "", "--explain")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "weights.safetensors",
            lambda data: data[:-1] + bytes([data[-1] ^ 1]),
            "weights.safetensors is missing or damaged",
        ),
        ("vocabulary.json", lambda data: data[:-9], "vocabulary.json is missing or damaged"),
        ("model.json", lambda data: data[:50], "model.json is damaged"),
        ("model.json", lambda data: data.replace(b'"depth": 5', b'"depth": 7'), "does not fit"),
        ("model.json", lambda data: data.replace(b'"format_version": 2', b'"format_version": 3'), "newer dpcnn"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(run, tmp_path, capsys, name, damage, message):
    folder = shutil.copytree(run.model, tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    assert message in refusal(capsys, "predict", folder, "goal")


def test_workers_give_the_same_answers_and_leave_torchs_threads_alone(run, monkeypatch):
    model, texts = Classifier.load(run.model), TEXTS * 5
    expected, seen, logits = model.predict_proba(texts), set(), model.logits
    monkeypatch.setattr(model, "logits", lambda *inputs: seen.add(torch.get_num_threads()) or logits(*inputs))
    torch.set_num_threads(2)
    try:
        np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-6)
        with ThreadPoolExecutor(1) as pool:
            assert (seen, torch.get_num_threads(), pool.submit(torch.get_num_threads).result()) == ({1}, 2, 2)
    finally:
        torch.set_num_threads(1)


def test_a_weight_that_is_changed_after_a_prediction_counts_and_the_model_still_pickles(run):
    model = Classifier.load(run.model)
    before = model.embed(["soup and bread"])
    model.network.pyramid.weight.mul_(3)
    after = model.embed(["soup and bread"])
    assert np.abs(after - before).max() > 1e-3
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).embed(["soup and bread"]), after)

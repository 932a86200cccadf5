import json

import numpy as np
import pytest
import torch
from sklearn import metrics
from support import SMALL, largest_difference, refusal, train, write_csv

from dpcnn import Classifier
from dpcnn.inference.answers import Answers, tune_thresholds
from dpcnn.inference.scores import score
from dpcnn.model.network import PackedNetwork
from dpcnn.training.module import ClassifierModule

HEADER = ("text", "label")


def test_a_run_learns_and_leaves_its_files(run):
    result = run.result
    assert result["test_error"] < 10
    assert (result["train_rows"], result["val_rows"], result["test_rows"], result["updates"]) == (121, 13, 37, 320)
    assert sum(rows for _, _, rows in result["test"]["confusion"]) == 37
    assert 0 < result["train_seconds"] < result["total_seconds"]
    assert result["val"]["interval"][0] <= result["val_error"] < result["val"]["interval"][1]
    assert run.metric("test/error") == [(320, pytest.approx(result["test_error"], abs=1e-3))]
    assert run.metric("val/loss")[-1][1] < run.metric("val/loss")[0][1]
    assert {path.name for path in run.model.iterdir()} == {"model.json", "vocabulary.json", "weights.safetensors"}
    assert run.weights["pyramid.weight"].shape == (4, 16, 3, 16)
    assert not run.weights["region.table"][0].any()


def test_the_seed_decides_the_weights(tmp_path, data):
    first, again, other = (train(tmp_path / str(n), *data, "trainer.max_epochs=1", f"seed={n // 2}") for n in range(3))
    assert largest_difference(first, again) == 0 < largest_difference(first, other)


def test_the_vocabulary_comes_from_the_training_split_alone(tmp_path):
    rows = [HEADER, *((f"common pair{row // 2} only{row}", row % 2) for row in range(20))]
    held = write_csv(tmp_path / "held.csv", [HEADER, ("leak once", 0), ("leak again only3", 1)])
    files = [f"dataset.train={write_csv(tmp_path / 'a.csv', rows)}", f"dataset.val={held}", f"dataset.test={held}"]
    run = train(tmp_path / "run", "dataset=custom", *files, "trainer.max_steps=1")
    assert Classifier.load(run.model).vocabulary.words == ["", "common", *(f"pair{pair}" for pair in range(10))]


def test_each_epoch_sees_every_row_once_in_a_new_order(tmp_path, data, monkeypatch):
    seen, loss = [], ClassifierModule.batch_loss
    monkeypatch.setattr(
        ClassifierModule, "batch_loss", lambda self, own: seen.append(list(own.indices)) or loss(self, own)
    )
    train(tmp_path, *data, "trainer.max_epochs=2", "recipe.batch_size=120")
    assert list(map(len, seen)) == [120, 1, 120, 1]
    assert len({*seen[0], *seen[1]}) == 121
    assert seen[0] != seen[2]


def test_word_dropout_hides_ids_in_training_only(tmp_path, data, monkeypatch):
    unknown, forward = {True: [], False: []}, PackedNetwork.forward

    def watch(self, ids, *rest):
        if self.output_bias.requires_grad and len(unknown[True]) < 3000:  # not the sample that checks the saving
            unknown[self.training] += (ids == 0).tolist()
        return forward(self, ids, *rest)

    monkeypatch.setattr(PackedNetwork, "forward", watch)
    train(tmp_path, *data, "trainer.max_epochs=3")
    assert np.mean(unknown[True]) == pytest.approx(0.3, abs=0.04)
    assert not any(unknown[False])


@pytest.fixture
def scripted(monkeypatch):
    """Gives each validation the next number of mistakes from a list, and keeps the weights that it saw."""
    report, states = ClassifierModule._report, []

    def script(mistakes):
        def with_mistakes(self, stage, rows, answers):
            if stage == "val":
                answers.chosen = (rows["targets"] + (np.arange(len(rows["targets"])) < mistakes[len(states)])) % 3
                states.append(self.network.output_bias.detach().clone())
            report(self, stage, rows, answers)

        monkeypatch.setattr(ClassifierModule, "_report", with_mistakes)
        return states

    return script


def test_the_best_state_is_saved_and_patience_ends_the_run(tmp_path, data, scripted):
    states = scripted([5, 2, 3, 4, 1])
    run = train(tmp_path, *data, "trainer.max_epochs=5", "recipe.patience=2")
    assert (run.result["best_epoch"], run.result["epochs"]) == (2, 4)
    assert torch.equal(run.weights["output_bias"], states[1])


def test_the_papers_recipe_stops_and_chooses_only_after_the_drop(tmp_path, data, scripted):
    scripted([0] + [5] * 11 + [3, 4, 1])
    run = train(tmp_path, *data, "recipe=paper", "trainer.max_epochs=15", "recipe.patience=1")
    assert (run.result["best_epoch"], run.result["epochs"]) == (13, 14)
    assert {rate for update, rate in run.metric("train/lr") if update <= 96} == {0.05}
    assert run.metric("train/lr")[-1][1] == 0.005


@pytest.mark.parametrize("recipe", ["paper", "tuned"])
def test_a_diverged_run_saves_no_model(tmp_path, data, capsys, recipe):
    message = refusal(capsys, "train", *SMALL, *data, f"recipe={recipe}", "recipe.lr=1e6", f"hydra.run.dir={tmp_path}")
    assert "diverged at update " in message
    assert "Lower recipe.lr" in message
    assert not {"model", "result.json", "last.ckpt"} & {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("model", ["model=shallow model.depth=1", "model=dpcnn_bn", "trainer.precision=bf16-mixed"])
def test_other_networks_and_precisions_learn(tmp_path, data, model):
    run = train(
        tmp_path, *data, *model.split(), "trainer.max_epochs=40", "recipe.batch_size=20"
    )  # the last batch has 1
    assert run.result["test_error"] < 20


def test_class_weights_bring_back_a_rare_class(tmp_path):
    kinds = [("fine", "ok")] * 90 + [("odd", "ok")] * 8 + [("odd", "fraud")] * 2
    rows = [HEADER, *((f"{word} row{row}", label) for row, (word, label) in enumerate(kinds))]
    path = write_csv(tmp_path / "a.csv", rows)
    common = [
        "dataset=custom",
        f"dataset.train={path}",
        f"dataset.val={path}",
        "recipe.word_dropout=0",
        "trainer.max_epochs=25",
    ]
    plain, weighted = (train(tmp_path / on, *common, f"recipe.class_weights={on}") for on in ("false", "true"))
    assert (plain.result["test_error"], plain.result["test_rows"]) == (None, 0)
    assert [run.result["val"]["labels"][0]["recall"] for run in (plain, weighted)] == [0, 1]


def test_multilabel_training_saves_tuned_thresholds(multilabel_run):
    result, thresholds = (
        multilabel_run.result,
        json.loads((multilabel_run.model / "model.json").read_text())["thresholds"],
    )
    assert result["test_error"] == pytest.approx(100 - 100 * result["test"]["macro_f1"])
    assert result["test"]["roc_auc"] > 0.95
    assert len(set(thresholds)) == 3


def test_thresholds_fall_between_the_scores():
    probabilities, targets = np.array([[0.3, 0.1], [0.02, 0.1], [0.3, 0.1]]), np.array([[1, 0], [0, 0], [1, 0]], bool)
    assert tune_thresholds(probabilities, targets) == pytest.approx([0.16, 0.5])


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    probabilities, classes, flags = rng.random((101, 3)), rng.integers(0, 4, 101), rng.random((101, 3)) < 0.3
    single = score(Answers.of(probabilities, None), classes, list("abcd"))  # the model has no output for d
    assert single.error == pytest.approx(100 - 100 * metrics.accuracy_score(classes, probabilities.argmax(1)))
    assert single.macro_f1 == pytest.approx(metrics.f1_score(classes, probabilities.argmax(1), average="macro"))
    multi = score(Answers.of(probabilities, [0.5] * 3), flags, list("abc"))
    assert multi.roc_auc == pytest.approx(metrics.roc_auc_score(flags, probabilities))
    for average in ("micro", "macro"):
        expected = metrics.f1_score(flags, probabilities >= 0.5, average=average)
        assert getattr(multi, f"{average}_f1") == pytest.approx(expected)


def test_a_folder_belongs_to_one_run(run, data, capsys, tmp_path):
    before, again = (run.path / "result.json").read_bytes(), [*SMALL, *data, "trainer.max_epochs=40"]
    train(run.path, *again)
    assert "already finished" in capsys.readouterr().err
    assert "seed=0, which cannot become 1" in refusal(capsys, "train", *again, "seed=1", f"hydra.run.dir={run.path}")
    assert (run.path / "result.json").read_bytes() == before

    (tmp_path / "model").mkdir()
    assert "would overwrite" in refusal(capsys, "train", *again, f"hydra.run.dir={tmp_path}")


@pytest.mark.parametrize("name", ["config.yaml", "run.json", "metrics.csv"])
def test_a_users_file_in_the_run_folder_is_kept(tmp_path, data, capsys, name):
    (tmp_path / name).write_text("mine: 1")
    assert name in refusal(capsys, "train", *SMALL, *data, f"hydra.run.dir={tmp_path}")
    assert (tmp_path / name).read_text() == "mine: 1"


def test_a_model_that_always_says_the_same_is_called_out(tmp_path, capsys):
    rows = [HEADER, *((f"same words {row % 7} {row % 11}", "rare" if row % 20 == 0 else "usual") for row in range(77))]
    path = write_csv(tmp_path / "a.csv", rows)
    train(tmp_path / "run", "dataset=custom", f"dataset.train={path}", "trainer.max_epochs=2")
    output = capsys.readouterr().out
    assert "The model predicts 'usual' for every row" in output
    assert "recipe.class_weights=true" in output


def test_a_run_with_no_test_rows_logs_no_test_and_takes_any_share_of_its_batches(tmp_path, topics):
    shares = ["trainer.limit_val_batches=0.5", "trainer.limit_train_batches=0.01", "trainer.max_epochs=2"]
    run = train(tmp_path, "dataset=custom", f"dataset.train={topics / 'train.csv'}", *shares)
    assert (run.result["updates"], run.result["test_error"], run.metric("test/error")) == (2, None, [])

import json

import numpy as np
import pytest
import torch
from sklearn import metrics
from support import SMALL, largest_difference, refusal, train, write_csv

from dpcnn import Classifier
from dpcnn.inference.answers import Answers, tune_thresholds
from dpcnn.inference.scores import score
from dpcnn.model.network import Network
from dpcnn.training.module import ClassifierModule

HEADER = ("text", "label")


def test_a_run_learns_and_leaves_its_files(run):
    result = run.result
    assert result["test_error"] < 10
    assert (result["train_rows"], result["val_rows"], result["test_rows"], result["updates"]) == (121, 13, 37, 320)
    assert sum(rows for _, _, rows in result["test"]["confusion"]) == 37
    assert 0 < result["train_seconds"] < result["total_seconds"]
    assert result["val_error"] == pytest.approx(min(error for _, error in run.metric("val/error")), abs=1e-3)
    assert {path.name for path in run.model.iterdir()} == {"model.json", "vocabulary.json", "weights.safetensors"}
    assert run.weights["pyramid.weight"].shape == (4, 16, 3, 16)
    assert not run.weights["region.table"][0].any()


def test_the_seed_decides_the_weights(tmp_path, data):
    first, again, other = (train(tmp_path / str(n), *data, "trainer.max_epochs=1", f"seed={n // 2}") for n in range(3))
    assert largest_difference(first, again) == 0 < largest_difference(first, other)


def test_the_vocabulary_comes_from_the_training_split_alone(tmp_path):
    rows = [HEADER, *((f"common only{row}", row % 2) for row in range(20))]
    test = write_csv(tmp_path / "test.csv", [HEADER, ("leak", 0)])
    files = ["dataset=custom", f"dataset.train={write_csv(tmp_path / 'a.csv', rows)}", f"dataset.test={test}"]
    words = Classifier.load(train(tmp_path / "run", *files, "trainer.max_steps=1").model).vocabulary.words
    assert words[:2] == ["", "common"]
    assert len(words) == 2 + 18


def test_each_epoch_sees_every_row_once_in_a_new_order(tmp_path, data, monkeypatch):
    seen, step = [], ClassifierModule.training_step
    monkeypatch.setattr(
        ClassifierModule,
        "training_step",
        lambda self, batch: (seen.append(batch.unpack()[0].tolist()), step(self, batch))[1],
    )
    train(tmp_path, *data, "trainer.max_epochs=2", "recipe.batch_size=120")
    assert list(map(len, seen)) == [120, 1, 120, 1]
    assert len({*seen[0], *seen[1]}) == 121
    assert seen[0] != seen[2]


def test_word_dropout_hides_ids_in_training_only(tmp_path, data, monkeypatch):
    unknown, forward = {True: [], False: []}, Network.forward

    def watch(self, ids, *rest):
        unknown[self.training] += (ids == 0).tolist()
        return forward(self, ids, *rest)

    monkeypatch.setattr(Network, "forward", watch)
    train(tmp_path, *data, "trainer.max_epochs=3")
    assert np.mean(unknown[True]) == pytest.approx(0.3, abs=0.04)
    assert not any(unknown[False])


@pytest.fixture
def scripted(monkeypatch):
    """Gives each validation the next error from a list, and keeps the weights that it saw."""
    evaluate, states = ClassifierModule._evaluate, []

    def script(errors):
        def with_error(self, tune):
            scores = evaluate(self, tune)
            if self.trainer.validating:
                scores.error = errors[len(states)]
                states.append(self.network.output_bias.detach().clone())
            return scores

        monkeypatch.setattr(ClassifierModule, "_evaluate", with_error)
        return states

    return script


def test_the_best_state_is_saved_and_patience_ends_the_run(tmp_path, data, scripted):
    states = scripted([50.0, 20.0, 30.0, 40.0, 10.0])
    run = train(tmp_path, *data, "trainer.max_epochs=5", "recipe.patience=2")
    assert (run.result["val_error"], run.result["best_epoch"], run.result["epochs"]) == (20, 2, 4)
    assert torch.equal(run.weights["output_bias"], states[1])


def test_the_papers_recipe_stops_and_chooses_only_after_the_drop(tmp_path, data, scripted):
    scripted([1.0] + [50.0] * 11 + [30.0, 40.0, 5.0])
    run = train(tmp_path, *data, "recipe=paper", "trainer.max_epochs=15", "recipe.patience=1")
    assert (run.result["val_error"], run.result["best_epoch"], run.result["epochs"]) == (30, 13, 14)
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
    rows = [HEADER, *[("fine", "ok")] * 90, *[("odd", "ok")] * 8, *[("odd", "fraud")] * 2]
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


def test_when_the_linear_baseline_wins_the_run_says_what_to_try(tmp_path, data, capsys, monkeypatch):
    monkeypatch.setattr("dpcnn.training.linear_baseline._MOST_TOKENS", 900)
    baseline = train(tmp_path, *data, "trainer.max_steps=1", "baseline=true").result["baseline"]
    assert baseline["test_error"] < 10
    output = capsys.readouterr().out
    assert f"from {baseline['train_rows']} training rows" in output
    assert "The linear baseline wins here. Try vectors=encoder, or tv=paper tv.unlabeled=" in output


def test_a_folder_belongs_to_one_run(run, data, capsys, tmp_path):
    before, again = (run.path / "result.json").read_bytes(), [*SMALL, *data, "trainer.max_epochs=40"]
    train(run.path, *again)
    assert "already finished" in capsys.readouterr().err
    assert "seed=0, which cannot become 1" in refusal(capsys, "train", *again, "seed=1", f"hydra.run.dir={run.path}")
    assert (run.path / "result.json").read_bytes() == before

    (tmp_path / "model").mkdir()
    assert "would overwrite" in refusal(capsys, "train", *again, f"hydra.run.dir={tmp_path}")

"""Training from Python: `dpcnn.train` and the scikit-learn estimator."""

import csv
import logging
import os
import pickle
import runpy
import signal
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from sklearn.model_selection import GridSearchCV, cross_val_score
from support import ROOT, SMALL, Run, largest_difference, stop_before

import dpcnn

pytestmark = pytest.mark.slow

QUICK = [*SMALL, "trainer.max_epochs=25"]


@pytest.fixture(scope="module")
def frame(topics):
    with (topics / "train.csv").open() as file:
        return pd.DataFrame(list(csv.DictReader(file)))


def surroundings():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)]
    level = logging.getLogger("pytorch_lightning").level
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [*sys.argv], [*sys.path], handlers, os.getcwd(), torch.get_rng_state().tolist(), level, gpus  # noqa: PTH109


def test_train_twice_gives_the_command_lines_run_and_changes_nothing(tmp_path, data, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, epochs = surroundings(), []
    count = pl.callbacks.LambdaCallback(on_train_epoch_end=lambda *_: epochs.append(1))
    first = dpcnn.train(*SMALL, *data, "trainer.max_epochs=40")
    second = dpcnn.train(*SMALL, *data, "trainer.max_epochs=2", callbacks=[count])
    assert surroundings() == before
    assert (first.val_error, first.test_error) == (run.result["val_error"], run.result["test_error"])
    assert largest_difference(Run(first.folder), run) == 0
    assert first.folder != second.folder
    assert (len(epochs), second.updates) == (2, 16)
    assert first.load().predict(["garlic soup"]) == ["food"]


def test_train_resumes_works_in_a_thread_and_raises_what_python_expects(tmp_path, data):
    stop_before(3, tmp_path / "run", *data, "trainer.max_epochs=1")
    results = []
    thread = threading.Thread(target=lambda: results.append(dpcnn.train(f"resume={tmp_path / 'run'}")))
    thread.start()
    thread.join()
    assert results[0].updates == 8

    interrupt = pl.callbacks.LambdaCallback(on_train_batch_end=lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        dpcnn.train(*SMALL, *data, f"hydra.run.dir={tmp_path / 'other'}", callbacks=[interrupt])
    assert (tmp_path / "other/last.ckpt").exists()
    for overrides, message in [(["model.dept=3"], "model.depth"), (["sweeps=depth"], "one run"), ([["a=1"]], "string")]:
        with pytest.raises(dpcnn.InputError, match=message):
            dpcnn.train(*overrides)


def test_embed_and_explain(run):
    model = dpcnn.Classifier.load(run.model)
    vectors = model.embed(["garlic soup", "oven bread", "goal match"])
    assert (vectors.shape, model.embed([]).shape) == ((3, 16), (0, 16))
    assert np.linalg.norm(vectors[0] - vectors[1]) < np.linalg.norm(vectors[0] - vectors[2])
    (best, *_), nothing = model.explain(["the goal", "zzqx"])
    assert (best.text, best.label, nothing) == ("goal", "sport", [])


def test_the_estimator_fits_pickles_and_saves(frame, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = frame["label"].map({"food": 10, "sport": 2, "weather": -1})
    estimator = pickle.loads(pickle.dumps(dpcnn.DPCNNClassifier(QUICK).fit(frame["text"], numbers)))
    assert capsys.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())
    assert estimator.classes_.tolist() == [-1, 2, 10]
    assert estimator.predict(["garlic soup", "rain storm"]).tolist() == [10, -1]
    assert estimator.predict_proba(pd.Series(["goal match", None]))[0].argmax() == 1
    estimator.save("model")
    assert dpcnn.Classifier.load("model").predict(["garlic soup"]) == ["10"]


def test_the_estimator_joins_columns_and_takes_many_labels(frame):
    columns = pd.DataFrame({"Subject, short": "re", "Body [open]": frame["text"]})
    estimator = dpcnn.DPCNNClassifier([*QUICK, "recipe.word_dropout=0"]).fit(columns, pd.get_dummies(frame["label"]))
    assert estimator.model_.labels == ["food", "sport", "weather"]
    asked = pd.DataFrame({"Body [open]": ["the goal was a match"], "Subject, short": "re"})
    assert estimator.predict(asked).tolist() == [[0, 1, 0]]


def test_the_estimator_in_cross_validation_and_a_grid_search(frame):
    texts, labels, estimator = list(frame["text"]), list(frame["label"]), dpcnn.DPCNNClassifier(QUICK)
    assert cross_val_score(estimator, texts, labels, cv=2, error_score="raise").min() > 0.8
    search = GridSearchCV(estimator, {"recipe.lr": [1e-9, 0.25]}, cv=2, refit=False, error_score="raise")
    assert search.fit(texts, labels).best_params_ == {"recipe.lr": 0.25}


def test_several_devices_from_python(tmp_path, data):
    result = dpcnn.train(*SMALL, *data, "trainer.devices=2", "trainer.max_steps=2", f"hydra.run.dir={tmp_path}")
    assert (result.updates, result.settings["trainer"]["devices"]) == (2, 2)


def test_training_twice_in_jupyter(tmp_path, data):
    import nbclient
    import nbformat

    cell = f"import dpcnn; dpcnn.train(*{[*SMALL, *data, 'trainer.max_steps=2']}).updates"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for _ in range(2)])
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert [cell.outputs[-1].data["text/plain"] for cell in notebook.cells] == ["2", "2"]


@pytest.mark.filterwarnings("ignore::lightning_fabric.utilities.warnings.PossibleUserWarning")
def test_the_notebook_example(tmp_path, data, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["notebook.py", *SMALL, *data])
    names = runpy.run_path(str(ROOT / "examples/notebook.py"))
    assert dpcnn.Classifier.load(names["result"].folder / "own-trainer").labels == names["model"].labels

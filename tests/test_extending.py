"""A new dataset, callback, logger, optimiser or network, with no change under src/."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
from support import PLAIN, ROOT, SMALL, Run, dpcnn, finish, largest_difference, refusal, start, stop_before, train

import dpcnn as package

pytestmark = pytest.mark.slow

EXAMPLES = ["--config-dir", str(ROOT / "examples/conf")]
TEXT_CNN = [*EXAMPLES, *PLAIN, "model=text_cnn", "model.dim=16", "model.filters=8"]
OWN_CODE = """
import pathlib
import pytorch_lightning as pl
import torch

class CountSteps(pl.Callback):
    def __init__(self, path):
        self.path = path
    def on_train_end(self, trainer, module):
        pathlib.Path(self.path).write_text(f"{trainer.global_step} {sorted(trainer.callback_metrics)}")

class Lines(pl.loggers.Logger):
    name = version = "lines"
    def __init__(self, save_dir, project):
        super().__init__()
        self.path = pathlib.Path(save_dir, f"{project}.txt")
    def log_hyperparams(self, values):
        self.log_metrics(values, None)
    def log_metrics(self, metrics, step):
        with self.path.open("a") as file:
            print(dict(metrics), file=file)

class Careless(torch.nn.Module):
    "Its LSTM reads the padding, its convolution needs 4 tokens, and it may keep a weight out of its state."
    def __init__(self, vocabulary_size, labels, hides_state=False):
        super().__init__()
        self.words = torch.nn.Embedding(vocabulary_size, 8)
        self.lstm = torch.nn.LSTM(8, 8, bidirectional=True, batch_first=True)
        self.convolution = torch.nn.Conv1d(16, labels, 4)
        self.scale = 1 + torch.rand(labels) * hides_state
    def forward(self, ids, lengths):
        return self.convolution(self.lstm(self.words(ids))[0].mT).mean(2) * self.scale
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's folder of config files, with a module beside them."""
    folder = tmp_path / "own"
    for group in ("model", "dataset"):
        (folder / group).mkdir(parents=True)
    (folder / "own_code.py").write_text(OWN_CODE)
    (folder / "model/careless.yaml").write_text("_target_: own_code.Careless\n")
    yield folder
    sys.modules.pop("own_code", None)


def test_a_dataset_a_callback_a_logger_and_an_optimiser(tmp_path, own, topics):
    (own / "dataset/topics.yaml").write_text(f"name: topics\ndir: {topics}\nmin_updates: 0\n")
    run = train(
        *(tmp_path / "run", "--config-dir", own, "dataset=topics", "recipe.epochs=2"),
        *("+callbacks.mine._target_=own_code.CountSteps", f"+callbacks.mine.path={tmp_path / 'steps.txt'}"),
        *("logger._target_=own_code.Lines", "+logger.project=ours"),
        *("recipe.optimizer=torch.optim.RMSprop", "recipe.optimizer_args.alpha=0.9"),
    )
    assert (run.result["dataset"], run.result["test_rows"]) == ("topics", 37)
    assert (tmp_path / "steps.txt").read_text().startswith("16 ")
    assert all(name in (run.path / "ours.txt").read_text() for name in ("model.depth", "train/loss", "test_error"))
    assert torch.load(run.path / "last.ckpt")["optimizer_states"][0]["param_groups"][0]["alpha"] == 0.9


def test_a_logger_by_target_needs_no_file(tmp_path, data):
    settings = [own for own in SMALL if own != "logger=none"]
    logger = "+logger._target_=pytorch_lightning.loggers.CSVLogger"
    dpcnn("train", *settings, *data, logger, "trainer.max_steps=1", f"hydra.run.dir={tmp_path}")
    assert "val/error" in (tmp_path / "lightning_logs/version_0/metrics.csv").read_text()


def test_lightnings_stock_parts_by_name(tmp_path, data, caplog):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train(
        *(tmp_path, *data, "trainer.max_epochs=40", "logger=tensorboard", "recipe.lr=1e-9"),
        *("callbacks=[early_stopping,checkpoint,lr_monitor]", "callbacks.early_stopping.patience=2"),
        *("+trainer.val_check_interval=0.5", "trainer.profiler=simple", "trainer.num_sanity_val_steps=1"),
        "trainer.log_every_n_steps=2",
    )
    assert [step for step, _ in run.metric("val/error")][:3] == [4, 8, 12]
    assert run.result["updates"] == 12
    assert len(list(tmp_path.glob("checkpoints/*.ckpt"))) == 1
    events = EventAccumulator(str(tmp_path / "tensorboard/version_0")).Reload()
    assert {"train/loss", "val/loss", "test/error", "lr-SGD/pg1"} <= set(events.Tags()["scalars"])


def test_stock_callbacks_in_a_run_shorter_than_an_epoch(tmp_path, data):
    run = train(tmp_path, *data, "trainer.max_steps=2", "callbacks=[early_stopping,checkpoint,lr_monitor]")
    assert (run.result["updates"], run.result["test_rows"]) == (2, 37)


def test_averaged_weights_are_validated_and_may_be_saved(tmp_path, data):
    run = train(tmp_path, *data, "trainer.max_epochs=30", "callbacks=swa")
    last = torch.load(tmp_path / "last.ckpt")["state_dict"]["network.output_bias"]
    assert run.result["best_epoch"] == 30
    assert not torch.equal(run.weights["output_bias"], last)


def test_text_cnn_trains_resumes_predicts_and_is_reported(tmp_path, data, topics, capsys):
    settings = [*TEXT_CNN, *data, "trainer.max_epochs=12"]
    dpcnn("train", *settings, f"hydra.run.dir={tmp_path / 'whole'}")
    run, resumed = Run(tmp_path / "whole"), stop_before(11, tmp_path / "resumed", settings=settings)
    dpcnn("train", f"resume={resumed.path}")
    assert run.result["test_error"] < 10
    assert largest_difference(run, resumed) == 0
    assert "text_cnn" not in (run.model / "model.json").read_text()

    with pytest.raises(package.InputError, match="network=CLASS"):
        package.Classifier.load(run.model)
    model = package.Classifier.load(run.model, network=sys.modules["text_cnn"].TextCNN)
    assert model.predict(["garlic soup", "goal match", ""])[:2] == ["food", "sport"]
    assert model.explain(["we saw a goal today"])[0][0].label == "sport"
    dpcnn("report", tmp_path)
    assert "| 2 |" in (tmp_path / "report.md").read_text()
    assert "Did you mean model.filters?" in refusal(capsys, "train", *settings, "model.filter=3")
    assert "reads only word ids" in refusal(capsys, "train", *settings, "tv=paper")


def test_an_experiment_file_runs_an_outside_network_on_a_benchmark(tmp_path):
    for part in ("train", "test"):
        (tmp_path / f"{part}.csv").write_text("".join(f'"{1 + row % 2}","word{row % 4} {row}"\n' for row in range(40)))
    overrides = ["+experiment=adamw_text_cnn", "dataset=yelp", f"dataset.dir={tmp_path}", "trainer.max_steps=2"]
    result = package.train(*overrides, f"hydra.run.dir={tmp_path / 'run'}", config_dir=EXAMPLES[1])
    assert (result.settings["tv"]["name"], result.settings["recipe"]["lr"]) == ("none", 1e-3)
    assert result.load().labels == ["negative", "positive"]


def test_a_network_swayed_by_padding_scores_as_it_was_tested(tmp_path, own, data, topics, capsys, monkeypatch):
    dpcnn(
        "train", "-cd", own, *PLAIN, *data, "model=careless", "trainer.max_epochs=3", f"hydra.run.dir={tmp_path / 'r'}"
    )
    monkeypatch.chdir(own)
    capsys.readouterr()
    dpcnn("evaluate", tmp_path / "r/model", topics / "test.csv", "--json", "--network", "own_code.Careless")
    assert json.loads(capsys.readouterr().out)["confusion"] == Run(tmp_path / "r").result["test"]["confusion"]
    model = package.Classifier.load(tmp_path / "r", network=sys.modules["own_code"].Careless)
    together = model.predict_proba(["goal", "we saw the rain " * 9])
    np.testing.assert_allclose(model.predict_proba(["goal"]), together[:1], atol=1e-6)


def test_a_network_that_loads_with_other_answers_is_not_saved(tmp_path, own, data, capsys):
    settings = ["-cd", own, *PLAIN, *data, "model=careless", "model.hides_state=true", "trainer.max_steps=2"]
    assert "gives other answers" in refusal(capsys, "train", *settings, f"hydra.run.dir={tmp_path / 'run'}")
    assert not (tmp_path / "run/model").exists()


def test_an_outside_network_in_a_sweep_on_two_ranks(tmp_path, data):
    config_dir = shutil.copytree(EXAMPLES[1], tmp_path / "conf")
    settings = [*TEXT_CNN[2:], *data, "model.dropout=0", "recipe.word_dropout=0", "trainer.max_epochs=2"]
    finish(start("-m", "-cd", config_dir, *settings, "trainer.devices=2", f"hydra.sweep.dir={tmp_path / 'sweep'}"))
    package.train(*settings, f"hydra.run.dir={tmp_path / 'alone'}", config_dir=config_dir)
    assert largest_difference(Run(tmp_path / "sweep/0"), Run(tmp_path / "alone")) < 1e-5

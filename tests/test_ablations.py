from functools import partial

import numpy as np
import pytest
import torch
from support import dpcnn, refusal, stop_before, train

from dpcnn import Classifier, OnnxClassifier
from dpcnn.config.compose import Command, compose
from dpcnn.sweeps.grid import with_ablations

TEXTS = ["soup and bread", "goal", "the rain was very " * 40, ""]


@pytest.mark.slow
@pytest.mark.parametrize(
    "switches",
    ["model.shortcut=false model.pooling=none", "model.activation=post model.growth=2 vectors.trainable=true"],
)
def test_a_changed_network_learns_saves_loads_and_exports(tmp_path, data, vector_file, switches):
    pytest.importorskip("onnxscript")
    vectors = ["vectors=file", f"vectors.path={vector_file}"]
    run = train(tmp_path / "run", *data, *vectors, *switches.split(), "trainer.max_epochs=30", "recipe.lr=0.1")
    assert run.result["test_error"] < 30
    dpcnn("export", run.model, tmp_path / "m.onnx")
    model, exported = Classifier.load(run.model), OnnxClassifier.load(tmp_path / "m.onnx")
    assert not model.network.has_kernels
    assert model.embed(TEXTS).shape == (4, 32 if "growth" in switches else 16)
    np.testing.assert_allclose(exported.predict_proba(TEXTS), model.predict_proba(TEXTS), atol=1e-4)


def test_trainable_vectors_move_and_resume_exactly(tmp_path, data, vector_file):
    settings = [*data, "vectors=file", f"vectors.path={vector_file}", "trainer.max_steps=12"]
    frozen = train(tmp_path / "frozen", *settings).weights["frozen.vectors"]
    whole = train(tmp_path / "whole", *settings, "vectors.trainable=true").weights["frozen.vectors"]
    resumed = stop_before(5, tmp_path / "cut", *settings, "vectors.trainable=true")
    dpcnn("train", f"resume={resumed.path}")
    assert torch.equal(resumed.weights["frozen.vectors"], whole)
    assert (whole != frozen).any(1).sum() >= 4
    assert (whole == frozen).all(1).sum() >= 2  # training has no striker or stew


def test_the_log_says_why_the_kernels_are_not_used(tmp_path, data, capsys, monkeypatch):
    monkeypatch.setattr("dpcnn.experiment.fit.kernels_apply", lambda device: True)
    train(tmp_path, *data, "model.activation=post", "trainer.max_steps=1")
    assert "kernels do not cover model.activation, so the portable path" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model=shallow model.shortcut=false", "ShallowCNN has no blocks"),
        ("model=dpcnn_bn model.pooling=none", "blocks of its own"),
        ("model.pooling=none model.growth=2", "channels grow at each pooling"),
        ("model.depth=3 model.growth=2", "one block has no pooling"),
        ("model.growth=0.5", "from 1 to 4"),
        ("model.activation=relu", "one of pre, post"),
        ("vectors.trainable=true", "word vectors are off"),
    ],
)
def test_a_switch_that_cannot_apply_is_refused(tmp_path, capsys, overrides, message):
    assert message in refusal(capsys, "train", *overrides.split(), f"hydra.run.dir={tmp_path}")


def test_each_ablation_is_tried_alone_where_it_changes_something(capsys):
    def composed(overrides):
        return compose(Command(["sweeps=ablations", *overrides]))

    plan = partial(with_ablations, ablations=list(composed([]).hydra.sweeper.ablations), compose=composed)
    jobs = plan([["tv.dim=4", "model.activation=post"]])
    assert [[own.lstrip("+") for own in job] for job in jobs] == [
        ["tv.dim=4", "model.activation=post"],
        ["tv.dim=4", "model.activation=post", "model.shortcut=false"],
        ["tv.dim=4", "model.activation=post", "model.pooling=none"],
        ["tv.dim=4", "model.activation=post", "model.growth=2"],
        ["model.activation=post", "tv=none"],
    ]
    assert "change nothing here: model.activation=post, vectors.trainable=true" in capsys.readouterr().err
    assert len(plan([["vectors=encoder", "seed=0"], ["vectors=encoder", "seed=1"]])) == 14

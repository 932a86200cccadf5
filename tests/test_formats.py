"""What a release has stored opens in every later one. The files in formats/ are never rewritten."""

import json
import shutil

import numpy as np
import pytest
import torch
from support import ROOT, Run, dpcnn

from dpcnn import Classifier, OnnxClassifier


@pytest.fixture(params=sorted((ROOT / "tests/formats").iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    return tmp_path / "stored"


@pytest.mark.parametrize(("kind", "path"), [(Classifier, "finished/model"), (OnnxClassifier, "model.onnx")])
def test_a_stored_model_gives_the_probabilities_that_it_gave(stored, kind, path):
    expected = json.loads((stored / "probabilities.json").read_text())
    found = kind.load(stored / path).predict_proba(list(expected))
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-6)


def test_a_stored_checkpoint_resumes_and_a_stored_result_is_reported(stored, capsys):
    dpcnn("train", f"resume={stored / 'stopped'}")
    assert "Resuming after update 3" in capsys.readouterr().err
    assert Run(stored / "stopped").result["updates"] == 40
    dpcnn("report", stored)
    assert (stored / "report.md").read_text().count("model.depth=") == 2


def test_a_run_of_format_1_keeps_its_rules_even_if_it_stopped_at_its_last_step(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/formats/1", tmp_path / "stored"))
    run = Run(tmp_path / "stored/stopped")
    checkpoint = torch.load(run.path / "last.ckpt", weights_only=True)
    checkpoint["global_step"] = checkpoint["callbacks"]["KeepBest"]["validated_at"] = 40
    torch.save(checkpoint, run.path / "last.ckpt")
    dpcnn("train", f"resume={run.path}", "baseline=true")
    assert (run.result["train_rows"], run.result["val_rows"], run.result["blended"]) == (27, 3, False)
    assert run.result["baseline"]["val"]["rows"] == 3
    assert not [name for name in run.weights if name.startswith("blend.")]
    assert Classifier.load(run.model).description.tokenizer_version == 1

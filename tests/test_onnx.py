import csv
import http.client
import io
import json
import pickle
import re
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
from reading import output_of
from support import ROOT, TOPICS, dpcnn, refusal, train

from dpcnn import Classifier, InputError, OnnxClassifier

pytest.importorskip("onnxscript")
pytestmark = pytest.mark.slow
TEXTS = ["", "goal", "the soup", "we saw rain and frost " * 600]


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "m.onnx"
    dpcnn("export", run.model, path)
    return path


@pytest.fixture(scope="module")
def texts(topics):
    with (topics / "train.csv").open() as file:
        return [row["text"] for row in csv.DictReader(file)]


@pytest.mark.parametrize("name", ["full_run", "multilabel_run", "dpcnn_bn"])
def test_onnx_equals_torch_at_any_shape(name, request, tmp_path, data):
    finished = train(tmp_path / "run", *data, f"model={name}") if "bn" in name else request.getfixturevalue(name)
    dpcnn("export", finished.model, tmp_path / "m.onnx")
    model, exported = Classifier.load(finished.model), OnnxClassifier.load(tmp_path / "m.onnx")
    for texts in (TEXTS, [""], ["goal"] * 300):
        np.testing.assert_allclose(exported.predict_proba(texts), model.predict_proba(texts), atol=1e-4)
    assert sys.prefix.encode() not in (tmp_path / "m.onnx").read_bytes()

    script = f"""if True:
        import sys
        sys.modules["torch"] = None
        from dpcnn import OnnxClassifier
        print(OnnxClassifier.load({str(tmp_path / "m.onnx")!r}).predict(["soup oven"]))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == str(
        model.predict(["soup oven"])
    )


def test_the_commands_serve_an_onnx_file_with_three_libraries(run, exported, topics, capsys):
    script = """if True:
        import sys
        allowed = {"dpcnn", "numpy", "pyarrow", "onnxruntime", *sys.stdlib_module_names}
        class OnlyThese:
            def find_spec(name, path, target=None):
                if name.partition(".")[0] not in allowed and not name.startswith("_"):
                    raise ModuleNotFoundError(name)
        sys.meta_path.insert(0, OnlyThese)
        from dpcnn.cli import main
        main()"""

    def output(*arguments):
        return subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True)

    answers = csv.DictReader(io.StringIO(output("predict", exported, "--input", topics / "test.csv")))
    assert [row["label"] for row in answers][:3] == list(TOPICS)
    assert f"{run.result['test_error']:.2f}%" in output("evaluate", exported, topics / "test.csv")
    assert "--explain needs the model folder" in refusal(capsys, "predict", exported, "a", "--explain")


@pytest.mark.parametrize("name", ["full_run", "multilabel_run"])
def test_int8_stays_close_in_any_batch_and_counts_its_changes(name, request, tmp_path, topics, texts, capsys):
    folder = request.getfixturevalue(name).model
    source = ["--calibrate", topics / "train.csv"] if name == "full_run" else []
    output = output_of(capsys, "export", folder, tmp_path / "m.onnx", "--int8", *source)
    model, rounded = Classifier.load(folder), OnnxClassifier.load(tmp_path / "m.onnx")
    found = rounded.predict_proba(texts)
    assert 1e-5 < np.abs(found - model.predict_proba(texts)).max() < 0.1
    np.testing.assert_allclose(np.concatenate([rounded.predict_proba([text]) for text in texts]), found, atol=1e-5)
    if source:
        changed = sum(old != new for old, new in zip(model.predict(texts), rounded.predict(texts), strict=True))
        assert f"changed the answer to {changed} of 134 texts" in output
    else:
        assert re.search(r"to \d+ of 500 random texts", output)


def test_calibration_needs_int8_and_some_text(run, tmp_path, capsys):
    (tmp_path / "a.csv").write_text("text\n")
    command = ["export", run.model, tmp_path / "m.onnx", "--calibrate", tmp_path / "a.csv"]
    assert "is for --int8" in refusal(capsys, *command)
    assert "a.csv has no" in refusal(capsys, *command, "--int8")
    assert not (tmp_path / "m.onnx").exists()


def test_threads_change_no_answer_and_none_outlives_a_call(exported, texts):
    many, before = texts * 8, threading.active_count()
    shared = OnnxClassifier.load(exported, threads=3)
    used, inputs = set(), shared.inputs
    shared.inputs = lambda *own: used.add(threading.get_ident()) or inputs(*own)
    np.testing.assert_array_equal(shared.predict_proba(many), OnnxClassifier.load(exported, 1).predict_proba(many))
    assert used and threading.get_ident() not in used
    assert threading.active_count() == before
    assert shared._sessions._by_threads[1].get_session_options().intra_op_num_threads == 1  # the workers' session
    np.testing.assert_allclose(shared.predict_proba(many[:1]), shared.predict_proba(many)[:1], atol=1e-6)
    options = shared._sessions.on(3).get_session_options()
    assert (options.intra_op_num_threads, options.get_session_config_entry("session.force_spinning_stop")) == (3, "1")
    with pytest.raises(InputError, match="threads=0"):
        OnnxClassifier.load(exported, threads=0)


def test_a_forked_process_predicts_and_ends(exported):
    script = f"""if True:
        import os, signal, time
        os.environ.pop("ORT_DISABLE_TELEMETRY", None)
        from dpcnn import OnnxClassifier
        model = OnnxClassifier.load({str(exported)!r}, threads=2)
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        answer = model.predict(["soup oven"])
        time.sleep(0.1)  # for its threads to fall asleep
        if os.fork() == 0:
            signal.alarm(20)
            assert model.predict(["soup oven"]) == answer
            del model
        else:
            assert os.wait()[1] == 0
            assert model.predict(["soup oven"]) == answer"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_pickle_opens_without_the_file(exported, tmp_path):
    model = OnnxClassifier.load(shutil.copy(exported, tmp_path), threads=2)
    (tmp_path / "m.onnx").unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert copy.threads == 2
    np.testing.assert_array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_the_web_service_answers_and_refuses(exported):
    command = [sys.executable, ROOT / "examples/serve.py", exported, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().split()[-1])

            def post(body, **headers):
                connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
                connection.request("POST", "/", body, headers)
                response = connection.getresponse()
                return response.status, json.load(response)

            for body in (
                b"{",
                b"[]",
                b"{}",
                b"\xff",
                b'{"texts": "one"}',
                b'{"texts": [1]}',
                b'{"texts": ["\\ud800"]}',
            ):
                assert post(body)[0] == 400
            assert post(b"", **{"Content-Length": "100001"})[0] == 413
            status, answer = post(json.dumps({"texts": ["soup in the oven", "a league match"]}))
            assert (status, answer["labels"]) == (200, ["food", "sport"])
            assert sum(answer["scores"][0].values()) == pytest.approx(1)
        finally:
            server.kill()

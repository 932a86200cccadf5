"""On a GPU these run natively. Elsewhere the kernels run in Triton's interpreter, and the graph is emulated."""

import json
import os
import subprocess
import sys

import pytest
import torch
from reference import make_documents, make_network, pack
from support import ROOT, largest_difference, train, write_csv

from dpcnn import Classifier
from dpcnn.model.compute import PORTABLE, Compute, kernels_apply, scoring_on
from dpcnn.training.datamodule import CorpusDataModule

pytest.importorskip("triton")
NATIVE = torch.cuda.is_available()
DEVICE = "cuda" if NATIVE else "cpu"
FUSED = Compute(torch.float32, fused=True)
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(NATIVE and not kernels_apply(torch.device("cuda")), reason="this GPU is too old"),
]


@pytest.fixture(autouse=True)
def exact_reference_and_poisoned_buffers():
    """Deterministic mode fills each `torch.empty` with NaN, which shows any read of a row that is not live."""
    torch.use_deterministic_algorithms(not NATIVE)
    with scoring_on(torch.device(DEVICE), PORTABLE):
        yield
    torch.use_deterministic_algorithms(False)


def outputs_and_gradients(network, batch, compute):
    network.zero_grad()
    logits = network(*batch, compute)
    logits.backward(torch.linspace(-1, 1, logits.numel(), device=DEVICE).view_as(logits))
    return {"logits": logits.detach()} | {name: weight.grad for name, weight in network.named_parameters()}


@pytest.mark.parametrize(
    ("variant", "lengths"),
    [
        ({"depth": 15}, [1, 2, 3, 4, 5, 9, 17, 70, 33, 1]),
        ({"depth": 5, "frozen": True, "region_size": [1, 5]}, [6, 1, 23]),
        ({"depth": 3, "channels": 90, "region_input": "sequential"}, [1]),
        ({"depth": 3, "channels": 250}, [2, 11]),
        ({"depth": 3, "region_size": 1}, [1022, 40]),  # a gap where a second block of the weight gradient starts
        ({"name": "shallow", "depth": 1}, [40, 1, 2]),
    ],
)
def test_outputs_and_all_gradients_match_the_portable_path(variant, lengths):
    network, (ids, lengths) = make_network(**variant).to(DEVICE), pack(make_documents(lengths), DEVICE)
    expected = outputs_and_gradients(network, (ids, lengths), PORTABLE)
    stale_tail = torch.cat([ids, torch.full((13,), 3, device=DEVICE)])  # as in a graph's buffer
    torch.testing.assert_close(
        outputs_and_gradients(network, (stale_tail, lengths), FUSED), expected, atol=2e-4, rtol=1e-4
    )


@pytest.mark.skipif(not NATIVE, reason="the interpreter has no bfloat16")
@pytest.mark.parametrize("tokens", [20, 900, 3000])
def test_bfloat16_kernels_stay_close_at_every_block_size(tokens):
    network = make_network(depth=15, channels=250, frozen=True).to(DEVICE)
    batch = pack(make_documents([tokens, 1, tokens + 1, tokens]), DEVICE)
    expected = outputs_and_gradients(network, batch, PORTABLE)
    for name, found in outputs_and_gradients(network, batch, Compute(torch.bfloat16, fused=True)).items():
        assert (found - expected[name]).norm() <= (0.03 if name == "logits" else 0.4) * expected[name].norm(), name


@pytest.mark.parametrize("capability", [80, 90])
def test_kernels_compile_and_fit_in_shared_memory(capability):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, ROOT / "tests/compile_kernels.py", str(capability)]
    shared = json.loads(subprocess.check_output(command, env=environment))
    assert len(shared) == 7
    assert max(shared.values()) <= {80: 99, 90: 227}[capability] * 1024  # sm_86 and sm_89 have the least


@pytest.fixture
def train_fused(monkeypatch, tmp_path):
    """12 updates of 4 documents. Each epoch has one batch that is over the graph's capacity, and one that is short."""
    rows = [("text", "label"), *((f"word{row % 5} and kind{row % 2}", f"kind{row % 2}") for row in range(21))]
    data = write_csv(tmp_path / "train.csv", [*rows, ("long " * 40, "kind0")])
    test = write_csv(tmp_path / "test.csv", [*rows[:3], ("the last row", "a label with no output")])
    monkeypatch.setattr(CorpusDataModule, "usual_batch_limit", lambda self: 20)
    if not NATIVE:
        import emulated_graph

        emulated_graph.install(monkeypatch)
        monkeypatch.setattr("dpcnn.experiment.train.seconds_to_predict", lambda *_: None)  # minutes, when interpreted
        for module in ("training.engine.ranks", "training.scheduled", "inference.classifier"):
            monkeypatch.setattr(f"dpcnn.{module}.kernels_apply", lambda device: "DPCNN_KERNELS" not in os.environ)

    def run(name, graphed, *overrides):
        monkeypatch.setenv("DPCNN_GRAPH", str(int(graphed)))
        monkeypatch.setenv("DPCNN_CACHE", str(tmp_path / f"{name}-cache"))
        files = ["dataset=custom", f"dataset.train={data}", f"dataset.val={data}", f"dataset.test={test}"]
        small = ["recipe.batch_size=4", "trainer.max_epochs=2", "model.depth=3", "trainer.log_every_n_steps=1"]
        return train(tmp_path / name, *files, f"trainer.accelerator={DEVICE}", *small, *overrides)

    return run


@pytest.mark.parametrize(
    ("recipe", "learning_rates"),
    [
        ("tuned", [0.25 * 5 / 6] + [0.25 * (11.5 - step) / 11.4 for step in range(1, 12)]),
        ("adam", [1e-3] * 3 + [5e-4] * 3 + [1e-4] * 6),
    ],
)
def test_a_graphed_run_matches_an_ungraphed_one_as_the_learning_rate_changes(train_fused, recipe, learning_rates):
    settings = [f"recipe={recipe}", "model.dropout=0", "recipe.word_dropout=0"]
    graphed, plain = train_fused("graphed", True, *settings), train_fused("plain", False, *settings)
    assert (graphed.result["path"], graphed.result["fallbacks"]) == ("Triton kernels, float32, CUDA graph", [])
    assert plain.result["path"] == "Triton kernels, float32"
    assert [lr for _, lr in graphed.metric("train/lr")] == pytest.approx(learning_rates, rel=1e-4)
    losses = [[loss for _, loss in run.metric("train/loss")] for run in (graphed, plain)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    assert largest_difference(graphed, plain) < (1e-3 if NATIVE and recipe == "adam" else 1e-5)


@pytest.mark.parametrize("noise", ["model.dropout=0.5", "recipe.word_dropout=0.5", "seed=0"])
def test_replays_draw_new_noise(train_fused, monkeypatch, noise):
    """With one batch over and over, and a learning rate too small to move a weight, only noise can change the loss."""
    monkeypatch.setattr(CorpusDataModule, "_rest_of_epoch", lambda self: iter([self._pack(self.train[:4], 0.25)] * 6))
    run = train_fused("noise", True, "model.dropout=0", "recipe.word_dropout=0", "recipe.lr=1e-30", noise)
    assert "CUDA graph" in run.result["path"]
    losses = {loss for _, loss in run.metric("train/loss")}
    assert (len(losses) > 6) if "dropout" in noise else (len(losses) == 1)


def break_the_kernels(monkeypatch, fault):
    from dpcnn.model.kernels import pyramid

    convolve, gradients = pyramid.convolve, pyramid.parameter_gradients

    def cannot_build(*arguments, **options):
        raise RuntimeError("Python.h: No such file\nand 160 more lines")

    if fault == "gradient":
        monkeypatch.setattr(pyramid, "parameter_gradients", lambda *own: [2 * part for part in gradients(*own)])
    else:
        wrong = lambda *own, **options: convolve(*own, **options).mul_(1.2)  # noqa: E731
        monkeypatch.setattr(pyramid, "convolve", cannot_build if fault == "build" else wrong)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("build", "could not be built (RuntimeError: Python.h: No such file)"),
        ("output", "disagree with plain torch on the output"),
        ("gradient", "disagree with plain torch on the gradient of network.pyramid.weight"),
    ],
)
def test_faulty_kernels_give_way_to_the_portable_path(train_fused, monkeypatch, capsys, fault, cause):
    break_the_kernels(monkeypatch, fault)
    run = train_fused("faulty", True)
    message = f"The Triton kernels {cause}, so the portable path is used."
    assert (run.result["path"], run.result["fallbacks"]) == ("portable path, float32", [message])
    assert capsys.readouterr().err.splitlines().count(message) == 1

    model = Classifier.load(run.model)
    assert model.compute.fused == (fault == "gradient")
    assert len(model.predict(["word1"]) + model.predict(["word2"])) == 2
    assert capsys.readouterr().err.count("portable path") == (fault != "gradient")

    monkeypatch.setenv("DPCNN_KERNELS", "0")  # dropout is on, so the trial must have left the random state alone
    assert largest_difference(run, train_fused("portable", True)) < 1e-6


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("capture", "The CUDA graph could not be captured ("),
        ("replay", "The CUDA graph disagrees with the same step ungraphed"),
        ("setting", "A CUDA graph cannot accumulate gradients"),
    ],
)
def test_a_faulty_graph_gives_way_to_ungraphed_kernels(train_fused, monkeypatch, fault, cause):
    from dpcnn.training.engine import graph
    from dpcnn.training.module import ClassifierModule

    settings = ["recipe.optimizer=adam", f"trainer.accumulate_grad_batches={2 if fault == 'setting' else 1}"]
    plain = train_fused("plain", False, *settings)
    if fault == "capture":  # reading a value back is what a capture cannot do
        loss = ClassifierModule.batch_loss
        monkeypatch.setattr(ClassifierModule, "batch_loss", lambda *own: (value := loss(*own)) + 0 * value.item())
    if fault == "replay":  # as if the learning rate had been captured as a number
        monkeypatch.setattr(graph.GraphedStep, "replay", lambda self: self._graph.replay() or self._loss)
    run = train_fused("faulty", True, *settings)
    (message,) = run.result["fallbacks"]
    assert message.startswith(cause)
    assert run.result["path"] == "Triton kernels, float32"
    assert largest_difference(run, plain) < (1e-3 if NATIVE else 1e-6)


def test_an_explanation_takes_no_weight_gradients(train_fused, monkeypatch):
    model = Classifier.load(train_fused("run", False).model)
    monkeypatch.setattr("dpcnn.model.kernels.pyramid.parameter_gradients", None)
    assert model.compute.fused
    assert model.explain(["word1 and kind1"])[0]


def test_tv_pretraining_runs_as_a_graph(train_fused):
    settings = ["tv=paper", "tv.sizes=[3]", "tv.dim=4", "tv.batch_size=12", "tv.epochs=0.8", "trainer.max_steps=1"]
    settings += ["model.dropout=0", "recipe.word_dropout=0"]
    graphed, plain = train_fused("graphed", True, *settings), train_fused("plain", False, *settings)
    assert not graphed.result["fallbacks"]
    assert graphed.weights["frozen.3-ngrams-bias"].any()
    assert largest_difference(graphed, plain) < 1e-4

"""On a GPU these run natively. Elsewhere the kernels run in Triton's interpreter, and the graph is emulated."""

import json
import os
import subprocess
import sys

import pytest
import torch
from reference import make_documents, make_network, pack
from support import ROOT, largest_difference, train, write_csv

from dpcnn.model.compute import PORTABLE, Compute, kernels_apply
from dpcnn.training.engine.ranks import Ranks
from dpcnn.training.stepping import SteppingModule

pytest.importorskip("triton")
NATIVE = torch.cuda.is_available()
DEVICE = "cuda" if NATIVE else "cpu"
FUSED = Compute(torch.float32, fused=True)
pytestmark = pytest.mark.skipif(NATIVE and not kernels_apply(torch.device("cuda")), reason="this GPU is too old")


@pytest.fixture(autouse=True)
def exact_reference_and_poisoned_buffers(monkeypatch):
    """Deterministic mode fills each `torch.empty` with NaN, which shows any read of a row that is not live."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.use_deterministic_algorithms(not NATIVE)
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
    monkeypatch.setattr("dpcnn.training.datamodule.CorpusDataModule.usual_batch_limit", lambda self: 20)
    monkeypatch.setattr("dpcnn.training.stepping.REPORT_EVERY", 1)
    if not NATIVE:
        import emulated_graph

        emulated_graph.install(monkeypatch)
        monkeypatch.setattr("dpcnn.training.engine.ranks.kernels_apply", lambda device: True)

    def run(name, graphed, *overrides):
        monkeypatch.setattr(Ranks, "can_graph", lambda self, compute: graphed)
        monkeypatch.setenv("DPCNN_CACHE", str(tmp_path / f"{name}-cache"))
        files = ["dataset=custom", f"dataset.train={data}", f"dataset.val={data}", f"dataset.test={test}"]
        small = ["recipe.batch_size=4", "trainer.max_epochs=2", "model.depth=3"]
        return train(tmp_path / name, *files, f"trainer.accelerator={DEVICE}", *small, *overrides)

    return run


@pytest.mark.parametrize("recipe", ["tuned", "adam"])
def test_a_graphed_run_matches_an_ungraphed_one_as_the_rate_changes(train_fused, recipe):
    settings = [f"recipe={recipe}", "model.dropout=0", "recipe.word_dropout=0"]
    graphed, plain = train_fused("graphed", True, *settings), train_fused("plain", False, *settings)
    assert graphed.result["path"] == "Triton kernels, float32, CUDA graph"
    assert graphed.result["updates"] == 12
    assert graphed.result["setup_seconds"] > 0 == plain.result["setup_seconds"]
    assert len({rate for _, rate in graphed.metric("train/lr")[6:]}) > (recipe != "adam")
    assert largest_difference(graphed, plain) < (1e-3 if NATIVE and recipe == "adam" else 1e-5)


@pytest.mark.parametrize("noise", ["model.dropout=0.5", "recipe.word_dropout=0.5", "seed=0"])
def test_replays_draw_new_noise(train_fused, monkeypatch, noise):
    """With one batch over and over, and a rate too small to move a weight, only noise can change the loss."""
    batches = []
    monkeypatch.setattr(
        SteppingModule, "transfer_batch_to_device", lambda self, batch, *rest: first_fitting(self, batch, batches)
    )
    run = train_fused("noise", True, "model.dropout=0", "recipe.word_dropout=0", "recipe.lr=1e-30", noise)
    replayed = {loss for _, loss in run.metric("train/loss")[5:]}
    assert (len(replayed) > 2) if "dropout" in noise else (len(replayed) == 1)


def first_fitting(module, batch, batches):
    if module.training and not batches and len(batch.packed) == 20:
        batches.append(batch)
    return batches[0] if module.training and batches else batch


def test_tv_pretraining_runs_as_a_graph(train_fused):
    settings = ["tv=paper", "tv.sizes=[3]", "tv.dim=4", "tv.batch_size=12", "tv.epochs=0.8", "trainer.max_steps=1"]
    settings += ["model.dropout=0", "recipe.word_dropout=0"]
    graphed, plain = train_fused("graphed", True, *settings), train_fused("plain", False, *settings)
    assert graphed.weights["frozen.3-ngrams-bias"].any()
    assert largest_difference(graphed, plain) < 1e-4

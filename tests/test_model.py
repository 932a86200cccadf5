import os
import subprocess
import sys

import pytest
import reference
import torch
from reference import make_documents, make_network, pack

from dpcnn.model.architecture import Architecture
from dpcnn.model.build import build_network
from dpcnn.model.compute import Compute
from dpcnn.model.frozen import FrozenInputs
from dpcnn.model.packed import convolution

LENGTHS = [1, 2, 3, 4, 5, 20, 1, 40, 9, 70]
VARIANTS = {
    "paper": {"depth": 15},
    "one block": {"depth": 3, "region_size": 1},
    "region 5": {"region_size": 5},
    "summed sizes": {"region_size": [1, 3, 5]},
    "sequential": {"region_input": "sequential", "region_size": [3, 5]},
    "shallow": {"name": "shallow", "depth": 1},
    "tv and vectors": {"frozen": True},
    "trainable vectors": {"frozen": True, "trainable": True},
    "no shortcut": {"shortcut": False},
    "post-activation": {"activation": "post"},
    "no pooling": {"pooling": "none"},
    "growth": {"growth": 2, "depth": 9},
    "all undone": {"shortcut": False, "activation": "post", "pooling": "none"},
    "slow growth, post-activation": {"growth": 1.5, "activation": "post"},
}
BATCH_NORM = {"name": "dpcnn_bn", "region_size": 1}


@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_gradients_match_one_document_at_a_time(variant):
    network, documents = make_network(**VARIANTS[variant]), make_documents(LENGTHS)
    weights = {name: weight.double().requires_grad_() for name, weight in network.saved_weights().items()}
    expected = torch.stack([reference.logits(network, weights, document) for document in documents])
    with torch.no_grad():  # prediction takes shorter ways
        torch.testing.assert_close(network(*pack(documents)).double(), expected, atol=1e-4, rtol=1e-4)
    with torch.inference_mode():  # and a loaded model shorter ones still, above all for one text
        loaded = network.requires_grad_(False)
        alone = torch.cat([loaded(*pack([document])) for document in documents])
    torch.testing.assert_close(alone.double(), expected, atol=1e-4, rtol=1e-4)
    found, upstream = network.requires_grad_()(*pack(documents)), torch.randn(expected.shape)
    found.backward(upstream)
    expected.backward(upstream.double())

    torch.testing.assert_close(found.double(), expected, atol=1e-4, rtol=1e-4)
    for name, parameter in network.named_parameters():
        padded = torch.zeros(parameter.shape, dtype=torch.float64)  # so the added channels must get none
        padded[tuple(map(slice, weights[name].shape))] = weights[name].grad
        torch.testing.assert_close(parameter.grad.double(), padded, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", [*VARIANTS.values(), BATCH_NORM, BATCH_NORM | {"frozen": True}])
@torch.no_grad()
def test_a_document_scores_the_same_alone_and_in_any_batch(variant):
    network, documents = make_network(**variant).eval(), make_documents([*LENGTHS, 300])
    alone = torch.cat([network(*pack([document])) for document in documents]).softmax(1)
    torch.testing.assert_close(network(*pack(documents)).softmax(1), alone, atol=1e-5, rtol=0)
    torch.testing.assert_close(network(*pack(documents[::-1])).softmax(1).flip(0), alone, atol=1e-5, rtol=0)


@pytest.mark.parametrize("length", [1, 2, 9])
@pytest.mark.parametrize("avx2", [False, True])
def test_a_convolutions_gradients_are_conv1ds_on_either_kind_of_cpu(monkeypatch, avx2, length):
    monkeypatch.setattr(convolution, "_AVX2", avx2)
    rows, weight, bias = inputs = [torch.randn(shape, requires_grad=True) for shape in [(length, 5), (4, 3, 5), (4,)]]
    found, expected = convolution.convolve_rows(*inputs), torch.conv1d(rows.T, weight.mT, bias, padding=1).T
    upstream = torch.randn(length, 4)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(output, inputs, upstream) for output in (found, expected)))


def test_the_papers_network_has_its_size_and_fourteen_trained_convolutions():
    settings = {"depth": 15, "channels": 250, "dropout": 0.5, "region_size": 3, "region_input": "bow"}
    network = build_network(Architecture(name="dpcnn", vocabulary_size=30_000, **settings), 4, FrozenInputs())
    network.initialize()
    weights = network.saved_weights()
    assert sum(map(torch.numel, weights.values())) == 30_001 * 250 + 250 + 14 * (3 * 250 * 250 + 250) + 4 * 251
    assert float(weights["pyramid.weight"].std()) == pytest.approx(0.01, rel=0.01)
    assert not weights["pyramid.bias"].any()
    assert len(weights["pyramid.weight"].flatten(1)[:, :100].unique(dim=0)) == 14

    network(*pack(make_documents([2, 200]))).square().sum().backward()
    assert network.pyramid.weight.grad.flatten(1).any(1).all()


def test_channels_grow_at_each_pooling_up_to_four_times():
    weights = make_network(depth=11, growth=2).saved_weights()
    shapes = [tuple(weights[f"pyramid.convolutions.{layer}.weight"].shape[::2]) for layer in range(10)]
    assert shapes == [(10, 10), (10, 10), (20, 10), (20, 20), (40, 20), *[(40, 40)] * 5]
    assert weights["output_weight"].shape == (4, 40)


@torch.no_grad()
def test_without_shortcuts_the_signal_still_reaches_the_top():
    spreads = []
    for shortcut in (True, False):
        network = make_network(depth=15, channels=64, shortcut=shortcut)
        network.pyramid.bias.zero_()
        network.initialize()
        spreads.append(network.features(*pack(make_documents([50] * 8)), Compute()).std(0).mean())
    assert 0.2 < spreads[1] / spreads[0] < 20


def test_bfloat16_stays_close_to_float32():
    network, batch = make_network(frozen=True), pack(make_documents(LENGTHS))
    exact = network(*batch)
    assert 0 < (network(*batch, Compute(torch.bfloat16)) - exact).norm() < 0.03 * exact.norm()


def test_batch_norm_takes_its_statistics_from_real_tokens_only():
    network, documents = make_network(**BATCH_NORM), make_documents([1, 7, 30])
    seen = []
    for layer in (0, 2, 4):
        network.norms[layer].norm.register_forward_hook(lambda module, inputs, output: seen.append(len(output)))
    network(*pack(documents)).sum().backward()
    assert seen == [38, 1 + 4 + 15, 1 + 2 + 8]
    assert all(parameter.grad is not None for parameter in network.parameters())
    assert network(*pack([[3]])).isfinite().all()


@pytest.mark.parametrize(
    "variant", [{"frozen": True, "region_size": 5}, VARIANTS["shallow"], VARIANTS["no pooling"], BATCH_NORM]
)
def test_a_batch_split_into_passes_and_windows_gives_the_same_logits_and_gradients(monkeypatch, variant):
    network, batch = make_network(**variant).eval(), pack(make_documents([3, 50, 20, 701, 1, 128, 64]))
    upstream, longest, lay_out = torch.randn(7, 4), [], network.lay_out

    def logits_and_gradients():
        logits = network(*batch)
        return logits, torch.autograd.grad(logits, list(network.parameters()), upstream)

    expected = logits_and_gradients()
    monkeypatch.setattr("dpcnn.model.packed.passes.most_tokens", lambda device: 64)
    monkeypatch.setattr(network, "lay_out", lambda ids, *rest: longest.append(len(ids)) or lay_out(ids, *rest))
    torch.testing.assert_close(logits_and_gradients(), expected, atol=1e-5, rtol=1e-5)
    assert max(longest) < 200


@pytest.mark.slow
def test_weights_are_not_prepacked_under_avx2():
    script = """if True:
        import torch
        from dpcnn.model.kernels import prepacked
        weight = torch.zeros(2, 4, 3, 4)
        with torch.inference_mode():
            assert not prepacked.applies_to(weight)"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"ATEN_CPU_CAPABILITY": "avx2"}, check=True)

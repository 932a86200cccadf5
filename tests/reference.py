"""The method as its description reads: one document at a time, in float64. And small networks to hold against it."""

import numpy as np
import torch
import torch.nn.functional as F

from dpcnn.model.architecture import Architecture, TvView
from dpcnn.model.build import build_network
from dpcnn.model.frozen import FrozenInputs
from dpcnn.text.ngrams import ngram_keys

WORDS, ALL_WORDS = 9, 12  # the trained table covers fewer words than the vocabulary has
NGRAMS = [(1,), (2,), (5,), (11,), (1, 1), (1, 2), (2, 1), (3, 2), (1, 1, 1), (1, 2, 1), (2, 1, 3)]
VIEWS = [TvView(3, "words"), TvView(5, "ngrams")]


def key_of(ngram):
    return int(ngram_keys(np.array(ngram))[len(ngram) - 1][0])


def make_network(frozen=False, trainable=False, **changes):
    torch.manual_seed(0)
    settings = {"name": "dpcnn", "depth": 7, "channels": 10, "dropout": 0.0, "region_size": 3, "region_input": "bow"}
    inputs = FrozenInputs()
    if frozen:
        tables = {"tv_ids": torch.arange(ALL_WORDS), "vector_ids": torch.arange(ALL_WORDS) % 5}
        tables["ngram_keys"] = torch.tensor([0, *map(key_of, NGRAMS)])
        for name, rows in {"3-words-table": 11, "5-ngrams-table": len(NGRAMS) + 1, "vectors": 5}.items():
            tables[name] = F.pad(torch.randn(rows - 1, 6), (0, 0, 1, 0))
        inputs = FrozenInputs(VIEWS, tables | {f"{view}-bias": torch.randn(6) for view in VIEWS})
    network = build_network(Architecture(**settings | changes, vocabulary_size=WORDS), 4, inputs)
    network.initialize()
    if network.architecture.name != "dpcnn_bn":  # large enough for every layer, and every bias, to matter
        for name, weight in network.saved_weights().items():
            weight.copy_(torch.randn(weight.shape) * (0.6 / weight.shape[-1] ** 0.5 if "pyramid" in name else 0.3))
        network.region.table.data[0] = 0
    if trainable:
        inputs.unfreeze_vectors()
    return network


def make_documents(lengths):
    rng = np.random.default_rng(1)
    return [(ALL_WORDS * rng.random(length) ** 1.5).astype(int).tolist() for length in lengths]


def pack(documents, device="cpu"):
    ids = [word for document in documents for word in document]
    return torch.tensor(ids, device=device), torch.tensor(list(map(len, documents)), device=device)


def window(document, centre, size):
    return document[max(0, centre - size // 2) : centre + size // 2 + 1]


def frozen_features(frozen, vectors, document, position):
    parts = []
    for view in frozen.views:
        words, table = window(document, position, view.size), frozen.get_buffer(f"{view}-table").double()
        inside = {tuple(words[start : start + n]) for n in (1, 2, 3) for start in range(len(words) - n + 1)}
        rows = {NGRAMS.index(ngram) + 1 for ngram in inside if ngram in NGRAMS}
        if view.input == "words":
            rows = {word for word in words if 0 < word < len(table)}
        active = (sum(table[row] for row in rows) + frozen.get_buffer(f"{view}-bias").double()).relu()
        parts.append(active / (1 + active @ active).sqrt())
    return torch.cat([*parts, vectors[frozen.vector_ids[document[position]]]])


def region(network, weights, document, position):
    total, table = weights["region.bias"], 0
    for size in network.architecture.region_sizes:
        if network.architecture.region_input == "bow":
            bags = [set(window(document, position, size))]
        else:
            places = range(position - size // 2, position + size // 2 + 1)
            bags = [{document[place]} if 0 <= place < len(document) else set() for place in places]
        for bag in bags:
            total = total + sum(weights["region.table"][table * WORDS + word] for word in bag if 0 < word <= WORDS)
            table += 1
    if network.frozen.width:
        vectors = weights.get("frozen.vectors", network.frozen.vectors.double())
        total = total + weights["region.projection"] @ frozen_features(network.frozen, vectors, document, position)
    return total


def logits(network, weights, document):
    shape = network.architecture

    def convolve(hidden, layer):
        weight, bias = (
            weights[f"pyramid.{name}"][layer] if shape.growth == 1 else weights[f"pyramid.convolutions.{layer}.{name}"]
            for name in ("weight", "bias")
        )
        return F.conv1d(hidden, weight.permute(0, 2, 1), bias, padding=1)

    positions = range(len(document))
    hidden = torch.stack([region(network, weights, document, position) for position in positions], 1)
    for block in range(shape.blocks):
        if block and shape.pooling == "max":
            hidden = F.max_pool1d(hidden, 3, 2, 1)
        is_activated_first = block and shape.activation == "pre"
        output = convolve(convolve(hidden.relu() if is_activated_first else hidden, 2 * block).relu(), 2 * block + 1)
        if shape.shortcut:
            output = output + torch.cat([hidden, hidden.new_zeros(len(output) - len(hidden), hidden.shape[1])])
        hidden = output.relu() if shape.activation == "post" else output
    if not shape.blocks:
        hidden = hidden.relu()
    return weights["output_weight"] @ hidden.max(1).values + weights["output_bias"]

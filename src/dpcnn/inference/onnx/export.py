"""Writes a model as one ONNX file, with its vocabulary and labels in the metadata."""

import json
import logging
import operator
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dpcnn.errors import InputError, require_extra
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.onnx.classifier import DESCRIPTION_KEY, VOCABULARY_KEY, OnnxClassifier
from dpcnn.inference.samples import sample_tokens
from dpcnn.model.network import PackedNetwork
from dpcnn.storage import staged
from dpcnn.text.characters import NO_CHARACTERS
from dpcnn.text.tokenizer import Tokens

_OPSET = 18
_TOLERANCE = 1e-4
_MOST_BYTES = 2_000_000_000  # protobuf's limit, less room for the graph
_CHECKED_LENGTHS = ([1], [2], [1, 1], [1, 2, 3000, 1], [301, 17, 64], [3] * 1000)


class _Exported(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.network = model.network
        self.blend = model.model.blend
        self.multilabel = model.multilabel

    def forward(self, ids: Tensor, lengths: Tensor, characters: Tensor | None = None) -> Tensor:
        logits = self.network(ids, lengths)
        if self.blend:
            # One more pair, of the empty key, so that no tensor is empty when there are no characters.
            characters = ids.new_zeros(1, 2) if characters is None else torch.cat([characters, ids.new_zeros(1, 2)])
            logits = self.blend(logits, ids, lengths, characters)
        return logits.sigmoid() if self.multilabel else logits.softmax(1)


@dataclass
class Checks:
    """How the file's answers compare with the model's."""

    difference: float  # the largest between two probabilities, before any rounding to int8
    changed_by_int8: int | None = None  # answers, among the texts that were given


def export_onnx(model: Classifier, path: Path, int8_texts: list[Tokens] | None = None) -> Checks:
    """Writes the file only if it gives torch's probabilities. With `int8_texts`, it is then quantised on those."""
    if not isinstance(model.network, PackedNetwork):
        raise InputError("Only the built-in networks are exported. For your own, use torch.onnx.export.")
    require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    from dpcnn.inference.onnx.int8 import quantize

    exported = _Exported(model).eval().requires_grad_(False)
    if sum(tensor.nbytes for tensor in (*exported.parameters(), *exported.buffers())) > _MOST_BYTES:
        raise InputError("This model is over ONNX's limit of 2 GB. Train with a smaller tv.dim or vectors.max_words.")
    program = _trace(exported, reads_characters=model.description.spelt_words > 0)
    program.model.metadata_props[DESCRIPTION_KEY] = json.dumps(model.description.to_json())
    program.model.metadata_props[VOCABULARY_KEY] = json.dumps(model.vocabulary.words)
    for node in program.model.graph.all_nodes():  # stack traces, with the paths of this machine
        node.metadata_props.clear()
    with staged(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
        exact = OnnxClassifier.load(draft)
        checks = Checks(_compare(model, exact))
        if not checks.difference <= _TOLERANCE:
            raise InputError(
                f"The exported model differs from torch by {checks.difference:.2g}, so it was not written."
            )
        if int8_texts:
            quantize(program.model, (exact.inputs(*own) for tokens in int8_texts for own in exact.passes(tokens)))
            draft.write_bytes(program.model_proto.SerializeToString())
            checks.changed_by_int8 = _count_changes(exact, OnnxClassifier.load(draft), int8_texts)
    return checks


def _trace(module: _Exported, reads_characters: bool) -> Any:
    import onnx_ir
    from onnxscript.optimizer import optimize_ir

    examples = {"ids": torch.zeros(1000, dtype=torch.int64), "lengths": torch.tensor([500, 300, 200])}
    sizes = ["tokens", "documents"]
    if reads_characters:
        examples["characters"] = torch.zeros(7, 2, dtype=torch.int64)
        sizes.append("pairs")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # the exporter's notes on its own deprecations
        program = torch.onnx.export(
            module,
            tuple(examples.values()),
            input_names=list(examples),
            output_names=["probabilities"],
            dynamic_shapes=tuple({0: size} for size in sizes),
            opset_version=_OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program
    _fill_hash_tables(program.model.graph)
    # Gives each convolution a weight of its own, in place of a slice of the pyramid's.
    optimize_ir(program.model, input_size_limit=_MOST_BYTES, output_size_limit=_MOST_BYTES)
    if reads_characters:  # in ONNX, an input that is also an initializer is optional
        characters = program.model.graph.inputs[2]
        characters.const_value = onnx_ir.tensor(NO_CHARACTERS, name="characters")
        program.model.graph.register_initializer(characters)
    return program


def _fill_hash_tables(graph: Any) -> None:
    """Completes what `find_keys` leaves: ONNX takes a table's keys as an attribute, and not as an input."""
    import onnx_ir

    for node in graph:
        if node.op_type == "LabelEncoder":
            keys = node.inputs[1].const_value.numpy()
            node.resize_inputs(1)
            tensors = {"keys_tensor": keys, "values_tensor": np.arange(len(keys)), "default_tensor": np.array([0])}
            for name, values in tensors.items():
                node.attributes[name] = onnx_ir.AttrTensor(name, onnx_ir.tensor(values.astype(np.int64)))


def _compare(model: Classifier, exported: OnnxClassifier) -> float:
    samples = [sample_tokens(model.vocabulary.words, lengths) for lengths in _CHECKED_LENGTHS]
    return float(np.max([np.abs(model.score_tokens(own) - exported.score_tokens(own)).max() for own in samples]))


def _count_changes(before: OnnxClassifier, after: OnnxClassifier, texts: list[Tokens]) -> int:
    old, new = (
        [answer for own in texts for answer in model.decide(model.score_tokens(own))] for model in (before, after)
    )
    return sum(map(operator.ne, old, new))

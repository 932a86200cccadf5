"""Writes a model as one ONNX file, with its vocabulary and labels in the metadata."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dpcnn.errors import InputError, require_extra
from dpcnn.inference.classifier import Classifier
from dpcnn.inference.onnx_classifier import DESCRIPTION_KEY, VOCABULARY_KEY, OnnxClassifier
from dpcnn.inference.samples import sample_tokens
from dpcnn.model.network import PackedNetwork
from dpcnn.storage import staged
from dpcnn.text.characters import NO_CHARACTERS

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


def export_onnx(model: Classifier, path: Path) -> float:
    """Writes the file, and returns its largest difference from torch's probabilities. If that is large, it fails."""
    if not isinstance(model.network, PackedNetwork):
        raise InputError("Only the built-in networks are exported. For your own, use torch.onnx.export.")
    require_extra("onnx", "onnx", "onnxscript", "onnxruntime")
    exported = _Exported(model).eval()
    if sum(tensor.nbytes for tensor in (*exported.parameters(), *exported.buffers())) > _MOST_BYTES:
        raise InputError("This model is over ONNX's limit of 2 GB. Train with a smaller tv.dim or vectors.max_words.")
    program = _trace(exported, reads_characters=model.description.spelt_words > 0)
    program.model.metadata_props[DESCRIPTION_KEY] = json.dumps(model.description.to_json())
    program.model.metadata_props[VOCABULARY_KEY] = json.dumps(model.vocabulary.words)
    for node in program.model.graph.all_nodes():  # stack traces, with the paths of this machine
        node.metadata_props.clear()
    with staged(path) as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
        difference = _compare(model, OnnxClassifier(draft))
        if not difference <= _TOLERANCE:
            raise InputError(f"The exported model differs from torch by {difference:.2g}, so it was not written.")
    return difference


def _trace(module: _Exported, reads_characters: bool) -> Any:
    import onnx_ir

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
            custom_translation_table={torch.ops.aten.searchsorted.Tensor: _binary_search},
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    if reads_characters:  # in ONNX, an input that is also an initializer is optional
        characters = program.model.graph.inputs[2]
        characters.const_value = onnx_ir.tensor(NO_CHARACTERS, name="characters")
        program.model.graph.register_initializer(characters)
    return program


def _binary_search(keys: Any, values: Any, right: bool = True) -> Any:
    """`searchsorted(keys, values, right=True)`, which ONNX lacks, for keys that start at or below any value."""
    from onnxscript import opset18 as op

    size = int(keys.shape[0])
    found = op.Sub(values, values)
    for bit in reversed(range(size.bit_length())):
        tried = op.Min(op.Add(found, op.Constant(value_int=1 << bit)), op.Constant(value_int=size - 1))
        found = op.Where(op.LessOrEqual(op.Gather(keys, tried), values), tried, found)
    return op.Add(found, op.Constant(value_int=1))


def _compare(model: Classifier, exported: OnnxClassifier) -> float:
    samples = [sample_tokens(model.vocabulary.words, lengths) for lengths in _CHECKED_LENGTHS]
    return float(np.max([np.abs(model.score_tokens(own) - exported.score_tokens(own)).max() for own in samples]))

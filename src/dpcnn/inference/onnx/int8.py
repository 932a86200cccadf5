"""A pass over an exported graph that makes the products over a text's rows 8-bit. All else stays in float32.

Each input has one fixed scale, so a text's answer still does not depend on the other texts in its batch.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np
import onnx_ir as ir
import onnxruntime
from onnx_ir.passes.common import RemoveUnusedNodesPass

_INPUT_STEPS = 255
_WEIGHT_STEPS = 63  # on each side of zero. With 127, a CPU without VNNI would overflow its 16-bit sums
_BIAS_STEPS = 1 << 30
_TINY = 1e-12
_ONNXRUNTIME = "com.microsoft"  # the domain of its own operators
_HEADROOM = 1.25  # for inputs beyond any that calibration saw


def quantize(model: ir.Model, feeds: Iterable[dict[str, np.ndarray]]) -> None:
    """In place. `feeds` are typical inputs of the graph."""
    before_the_head = takewhile(lambda node: not _takes_maxima(node), model.graph)
    products = [node for node in before_the_head if node.op_type in ("Gemm", "MatMul")]
    if products:  # ShallowCNN without frozen inputs has none
        for node, (low, high) in zip(products, _input_ranges(model, products, feeds), strict=True):
            _replace(model.graph, node, _HEADROOM * low, _HEADROOM * high)
        model.opset_imports[_ONNXRUNTIME] = 1
        RemoveUnusedNodesPass()(model)


def _takes_maxima(node: ir.Node) -> bool:
    return node.op_type == "ScatterElements" and node.attributes.get_string("reduction") == "max"


def _input_ranges(model: ir.Model, products: list[ir.Node], feeds: Iterable[dict[str, np.ndarray]]) -> np.ndarray:
    """[products, 2] The lowest and the highest value that each one is given, or zero if that is further out."""
    graph = model.graph
    probes = []
    for product in products:
        for kind in ("ReduceMin", "ReduceMax"):
            probes.append(ir.node(kind, product.inputs[:1], {"keepdims": 0}))
            probes[-1].outputs[0].name = f"{product.name}_{kind}"
            probes[-1].outputs[0].dtype = ir.DataType.FLOAT
    graph.extend(probes)
    graph.outputs.extend(probe.outputs[0] for probe in probes)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString(), options, ["CPUExecutionProvider"])
    del graph.outputs[1:]
    graph.remove(probes, safe=True)

    seen = np.array([session.run(None, feed)[1:] for feed in feeds]).reshape(-1, len(products), 2)
    return np.column_stack([seen[..., 0].min(0, initial=0), seen[..., 1].max(0, initial=0)])


def _replace(graph: ir.Graph, product: ir.Node, low: float, high: float) -> None:
    """`rows @ weight + bias`, with a scale for the rows and one for each of the weight's columns."""
    weight, bias = _weights_of(product)
    row_scale = max(high - low, _TINY) / _INPUT_STEPS
    weight_scales = np.maximum(np.abs(weight).max(0) / _WEIGHT_STEPS, np.abs(bias) / (row_scale * _BIAS_STEPS)) + _TINY
    new = ir.tape.Tape()

    def constant(values: object, dtype: type) -> ir.Value:
        name = f"{product.name}_constant_{len(new.initializers)}"
        return new.initializer(ir.tensor(np.array(values, dtype, order="C")), name)

    scale = constant(row_scale, np.float32)
    zero = constant(round(-low / row_scale), np.uint8)
    reshaped = _inputs_of(product.inputs[0], "Reshape")
    if reshaped and (gathered := _inputs_of(reshaped[0], "Gather")):
        # A convolution, which gathers each row three times. Its rows are best rounded before that.
        rounded = new.op("QuantizeLinear", [gathered[0], scale, zero])
        rounded = new.op("Reshape", [new.op("Gather", [rounded, gathered[1]]), reshaped[1]])
    else:
        rounded = new.op("QuantizeLinear", [product.inputs[0], scale, zero])
    weights = [
        constant(np.round(weight / weight_scales), np.int8),
        constant(weight_scales, np.float32),
        constant(np.zeros(len(bias)), np.int8),
        constant(np.round(bias / (row_scale * weight_scales)), np.int32),
    ]
    output = new.op("QGemm", [rounded, scale, zero, *weights], domain=_ONNXRUNTIME)

    for number, node in enumerate(new.nodes):
        node.name = node.outputs[0].name = f"{product.name}_step_{number}"
    for value in new.initializers:
        graph.register_initializer(value)
    ir.convenience.replace_nodes_and_values(graph, product, [product], new.nodes, product.outputs, [output])


def _weights_of(product: ir.Node) -> tuple[np.ndarray, np.ndarray]:
    """Its weight [in, out], and its bias [out]."""
    weight, *biases = (value.const_value.numpy() for value in product.inputs[1:] if value and value.const_value)
    if product.attributes.get_int("transB"):
        weight = weight.T
    return weight, biases[0] if biases else np.zeros(weight.shape[1])


def _inputs_of(value: ir.Value | None, kind: str) -> Sequence[ir.Value | None]:
    """Those of the operation that gives this value, if it is of that kind. Otherwise none."""
    node = value.producer() if value else None
    return node.inputs if node and node.op_type == kind else []

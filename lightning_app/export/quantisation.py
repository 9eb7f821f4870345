"""An int8 copy of an ONNX graph: every convolution and linear layer but the first and the last.

A ViT has a few channels far larger than the rest, which would leave the others no levels. As in SmoothQuant
(Xiao et al., 2023), each input channel is first divided by a factor that its weights take on instead.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from datamodules.onnx_sessions import open_session
from lightning_app.inference.runtimes import INT8_WEIGHT_LEVELS

ACTIVATION_LEVELS = 255
SMOOTHING = 0.8  # the share of a channel's size, on a log scale, that moves into the weights
SMALLEST = 1e-5


class Range(NamedTuple):
    """Of each input channel. It always holds 0, which padding needs to be exact."""

    low: np.ndarray
    high: np.ndarray


def write_int8(source: Path, faces: np.ndarray, destination: Path) -> None:
    """`faces` are network inputs like those it will meet; they set the activations' ranges."""
    model = onnx.load(source)
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    layers = [node for node in graph.node if _is_layer(node, constants)]
    layers = layers[1:]  # the first reads three channels: it is cheap, and the finest cues pass through it
    ranges = dict(zip((layer.output[0] for layer in layers), _ranges(model, layers, faces), strict=True))
    nodes = []
    for node in graph.node:
        if node.output[0] in ranges:
            weights = numpy_helper.to_array(constants[node.input[1]])
            added, values = _quantised_inputs(node, weights, ranges[node.output[0]])
            nodes += added
            graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in values.items())
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    tensors = [tensor for tensor in graph.initializer if tensor.name in used]
    quantised = helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors)
    onnx.save(
        helper.make_model(quantised, opset_imports=model.opset_import, ir_version=model.ir_version),
        destination,
    )


def _is_layer(node: NodeProto, constants: dict[str, onnx.TensorProto]) -> bool:
    """Gemm, which the exporter uses for the final layer of both networks, is left alone."""
    if node.op_type not in ("Conv", "MatMul") or node.input[1] not in constants:
        return False
    grouped = any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)
    return not grouped and len(constants[node.input[1]].dims) == (4 if node.op_type == "Conv" else 2)


def _ranges(model: onnx.ModelProto, layers: list[NodeProto], faces: np.ndarray) -> list[Range]:
    names = list(dict.fromkeys(layer.input[0] for layer in layers))
    outputs = len(model.graph.output)
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    session = open_session(model.SerializeToString())
    del model.graph.output[outputs:]
    ranges = [Range(np.zeros(1, np.float32), np.zeros(1, np.float32))] * len(layers)
    for face in faces:
        seen = dict(zip(names, session.run(names, {model.graph.input[0].name: face[None]}), strict=True))
        for place, layer in enumerate(layers):
            values = seen[layer.input[0]]
            others = (0, 2, 3) if layer.op_type == "Conv" else tuple(range(values.ndim - 1))
            low, high = ranges[place]
            ranges[place] = Range(np.minimum(low, values.min(others)), np.maximum(high, values.max(others)))
    return ranges


def _quantised_inputs(
    layer: NodeProto, weights: np.ndarray, seen: Range
) -> tuple[list[NodeProto], dict[str, np.ndarray]]:
    """Rewire `layer` to int8 operands. Returns the nodes and the constants that make them."""
    is_conv = layer.op_type == "Conv"  # its weights are (out, in, h, w), and MatMul's (in, out)
    by_output = weights.reshape(*weights.shape[:2], -1) if is_conv else weights.T[:, :, None]
    factor = np.ones_like(seen.high)
    if not is_conv:
        size = np.maximum(seen.high, -seen.low).clip(SMALLEST)
        factor = size**SMOOTHING / np.abs(by_output).max((0, 2)).clip(SMALLEST) ** (1 - SMOOTHING)
    by_output = by_output * factor[:, None]
    weight_step = np.abs(by_output).max((1, 2)).clip(SMALLEST**2) / INT8_WEIGHT_LEVELS
    levels = np.round(by_output / weight_step[:, None, None]).astype(np.int8)
    low, high = (seen.low / factor).min(), (seen.high / factor).max()
    step = max(high - low, SMALLEST) / ACTIVATION_LEVELS

    def name(part: str) -> str:
        return f"{layer.output[0]}.{part}"

    values = {
        name("step"): np.array(step, np.float32),
        name("zero"): np.array(round(-low / step), np.uint8),
        name("levels"): levels.reshape(weights.shape) if is_conv else levels[:, :, 0].T,
        name("weight_step"): weight_step.astype(np.float32),
        name("weight_zero"): np.zeros(len(weight_step), np.int8),
    }
    nodes, activation = [], layer.input[0]
    if not is_conv:
        values[name("smoothing")] = (1 / factor).astype(np.float32)
        nodes.append(helper.make_node("Mul", [activation, name("smoothing")], [name("smooth")]))
        activation = name("smooth")
    grid = [name("step"), name("zero")]
    stored = [name("levels"), name("weight_step"), name("weight_zero")]
    nodes += [
        helper.make_node("QuantizeLinear", [activation, *grid], [name("uint8")]),
        helper.make_node("DequantizeLinear", [name("uint8"), *grid], [name("input")]),
        helper.make_node("DequantizeLinear", stored, [name("weights")], axis=0 if is_conv else 1),
    ]
    layer.input[:2] = [name("input"), name("weights")]
    return nodes, values

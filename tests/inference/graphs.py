"""Other makers' ONNX files in miniature: one linear layer, with what it computes in NumPy."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 32
FACES = np.random.default_rng(0).integers(0, 256, (5, SIDE, SIDE, 3), np.uint8)
MINUS_1_TO_1 = ["--mean", 127.5, "--std", 127.5]


def layer(values, inputs=3 * SIDE * SIDE):
    return np.random.default_rng(values).normal(0, 0.02, (inputs, values)).astype(np.float32)


def linear(pixels, values, channels_first=True):
    """Of (B, H, W, 3) pixels, as the graph takes them."""
    flat = (pixels.transpose(0, 3, 1, 2) if channels_first else pixels).reshape(len(pixels), -1)
    return flat @ layer(values, flat.shape[1])


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def graph(values=16, shape=(1, 3, SIDE, SIDE), *, rows=0, first=None, last=None, opset=13):
    """`rows` is the batch size written into its Reshape. `first` is an operator with a constant."""
    inputs = int(np.prod([SIDE if isinstance(side, str) else side for side in shape[1:]]))
    operator, constant = first or ("Add", 0)
    nodes = [
        helper.make_node(operator, ["images", "constant"], ["pixels"]),
        helper.make_node("Reshape", ["pixels", "shape"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["values"]),
        helper.make_node(last or "Identity", ["values"], ["outputs"]),
    ]
    constants = {
        "constant": np.array(constant, np.float32),
        "shape": np.array([rows, -1]),
        "weights": layer(values, inputs),
    }
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
    outputs = helper.make_tensor_value_info("outputs", TensorProto.FLOAT, [shape[0], values])
    tensors = list(map(numpy_helper.from_array, constants.values(), constants))
    made = helper.make_graph(nodes, "miniature", [images], [outputs], tensors)
    return helper.make_model(made, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def add_output(model, operator, name, **attributes):
    model.graph.node.append(helper.make_node(operator, ["values"], [name], **attributes))
    model.graph.output.insert(0, helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    return model


def saved(model, folder):
    onnx.save(model, folder / "theirs.onnx")
    return folder / "theirs.onnx"

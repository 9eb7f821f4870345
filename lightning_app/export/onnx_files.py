"""Reading another maker's ONNX file: what it takes, and that it can neither run code nor read other files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, inliner, numpy_helper

from datamodules.limits import MIB, check_file_size
from datamodules.onnx_sessions import open_session
from modules.errors import ModelError

MAX_GRAPH_BYTES = 2000 * MIB  # protobuf's own limit, less room for the wrapper
MAX_BATCH, MAX_INPUT_SIDE = 256, 1024
OLDEST_OPSET = 7  # ONNX Runtime's
STANDARD_DOMAINS = ("", "ai.onnx")
PIXEL_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.UINT8)
PREFIX = "maker/"  # keeps its names apart from the wrapper's
LARGE_CONSTANT = 50  # only pixels from 0 to 255 are shifted or divided by as much


@dataclass(frozen=True)
class OnnxFile:
    """A size is None where the graph leaves it open."""

    model: onnx.ModelProto
    input: str
    pixel_type: int
    channels_first: bool
    batch: int | None
    height: int | None
    width: int | None

    @property
    def opset(self) -> int:
        return _opset(self.model)

    @property
    def takes_raw_pixels(self) -> bool:
        """Whether the graph shows that it normalises pixels from 0 to 255 itself."""
        if self.pixel_type == TensorProto.UINT8:
            return True
        name = self.input
        for node in self.model.graph.node:
            if name not in node.input:
                continue
            if node.op_type in ("Identity", "Cast", "Transpose"):
                name = node.output[0]
                continue
            size = float(np.abs(self._constant(node)).mean())
            if node.op_type == "Mul":
                return 0 < size < 1 / LARGE_CONSTANT
            return node.op_type in ("Add", "Sub", "Div") and size > LARGE_CONSTANT
        return False

    def is_squashed(self, output: str) -> bool:
        """Whether a softmax or a sigmoid lies between `output` and the last layer of weights."""
        for node in reversed(self.model.graph.node):
            if output not in node.output:
                continue
            if node.op_type in ("Softmax", "Sigmoid", "Exp"):
                return True
            if node.op_type in ("Gemm", "MatMul", "Conv") or not node.input:
                return False
            output = node.input[0]
        return False

    def _constant(self, node: NodeProto) -> np.ndarray:
        graph = self.model.graph
        tensors = [tensor for tensor in graph.initializer if tensor.name in node.input]
        constants = (one for one in graph.node if one.op_type == "Constant" and one.output[0] in node.input)
        tensors += [value.t for one in constants for value in one.attribute if value.name == "value"]
        return numpy_helper.to_array(tensors[0]) if tensors else np.zeros(1)


def read_onnx_file(path: Path) -> OnnxFile:
    check_file_size(path, MAX_GRAPH_BYTES)
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node or not model.graph.output:
        raise ModelError(f"{path} is damaged, or is neither ONNX nor PyTorch weights. Download it again.")
    if any(_is_external(part) for part in _parts(model)):
        raise ModelError(f"{path} keeps weights in other files, which are never read. Save it as one file.")
    if model.functions:
        try:
            model = inliner.inline_local_functions(model)
        except (onnx.checker.ValidationError, RuntimeError) as error:
            raise ModelError(
                f"{path} defines functions that cannot be expanded. Export it without."
            ) from error
    _check_operators(model, path)
    for part in _parts(model.graph):
        _add_prefix(part)
    return _described(model, path)


def expand_weights(file: OnnxFile) -> None:
    """Weights that are quantised only to shrink the file become floats, or each run would expand them."""
    graph = file.model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = [node for node in graph.node if node.op_type == "DequantizeLinear"]
    nodes = [node for node in nodes if stored.keys() >= set(node.input) - {""}]
    if not nodes or any(node.op_type == "QuantizeLinear" for node in graph.node):
        return
    names = [node.output[0] for node in nodes]
    operands = [stored[name] for name in {name for node in nodes for name in node.input if name}]
    part = helper.make_graph(
        nodes, "weights", [], list(map(helper.make_empty_tensor_value_info, names)), operands
    )
    values = open_session(as_model(part, file).SerializeToString()).run(names, {})
    for node in nodes:
        graph.node.remove(node)
    graph.initializer.extend(map(numpy_helper.from_array, values, names))


def as_model(graph: onnx.GraphProto, file: OnnxFile) -> onnx.ModelProto:
    """In the file's own dialect. Before IR version 4, every weight had to be an input too."""
    opsets = [helper.make_opsetid("", file.opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(file.model.ir_version, 4))


def names_read(graph: onnx.GraphProto) -> set[str]:
    return {name for part in _parts(graph) if isinstance(part, NodeProto) for name in part.input}


def _parts(message: Any) -> Iterator[Any]:
    """Every message within one, at any depth: tensors and nodes also lie in attributes and subgraphs."""
    yield message
    if isinstance(message, TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)


def _is_external(part: Any) -> bool:
    return isinstance(part, TensorProto) and (part.data_location != part.DEFAULT or bool(part.external_data))


def _opset(model: onnx.ModelProto) -> int:
    return max((opset.version for opset in model.opset_import if opset.domain in STANDARD_DOMAINS), default=0)


def _check_operators(model: onnx.ModelProto, path: Path) -> None:
    for node in (part for part in _parts(model.graph) if isinstance(part, NodeProto)):
        if node.domain not in STANDARD_DOMAINS or not onnx.defs.has(str(node.op_type)):
            name = f"{node.domain}.{node.op_type}".lstrip(".")
            raise ModelError(
                f"{path} uses the custom operator {name!r}, which could run code. "
                "Export it with standard ONNX operators only."
            )
        if node.op_type == "Loop":
            raise ModelError(f"{path} holds a Loop, which could run without end. Export it by tracing.")
    if _opset(model) < OLDEST_OPSET:
        raise ModelError(f"{path} has opset {_opset(model)}. Convert it to {OLDEST_OPSET} or later.")


def _add_prefix(part: Any) -> None:
    if isinstance(part, NodeProto):
        for names in (part.input, part.output):
            names[:] = [f"{PREFIX}{name}" if name else "" for name in names]
    if isinstance(part, NodeProto | TensorProto | ValueInfoProto) and part.name:
        part.name = f"{PREFIX}{part.name}"


def _described(model: onnx.ModelProto, path: Path) -> OnnxFile:
    graph = model.graph
    # Converters leave weights among the inputs, even ones that they have since replaced.
    made = {name for node in graph.node for name in node.output} | {one.name for one in graph.initializer}
    needed = names_read(graph) - made
    inputs = [value for value in graph.input if value.name in needed]
    if len(inputs) != 1:
        raise ModelError(f"{path} has {len(inputs)} inputs. Import a graph that takes one image.")
    kind = inputs[0].type.tensor_type
    shape = [side.dim_value if side.dim_value > 0 else None for side in kind.shape.dim]
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or kind.elem_type not in PIXEL_TYPES:
        raise ModelError(
            f"The input of {path} has the shape {shape}. Import a graph that takes colour images, as floats "
            "or uint8: (batch, 3, height, width) or (batch, height, width, 3)."
        )
    channels_first = shape[1] == 3
    height, width = shape[2:] if channels_first else shape[1:3]
    if (shape[0] or 1) > MAX_BATCH or max(height or 1, width or 1) > MAX_INPUT_SIDE:
        raise ModelError(
            f"The input of {path} has the shape {shape}; the limits are {MAX_BATCH} images of "
            f"{MAX_INPUT_SIDE} pixels a side."
        )
    return OnnxFile(model, inputs[0].name, kind.elem_type, channels_first, shape[0], height, width)

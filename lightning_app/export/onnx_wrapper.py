"""Giving another maker's graph our interface: uint8 RGB in, and live log-odds or unit embeddings out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from datamodules.onnx_builder import GraphBuilder
from lightning_app.export.onnx_files import OnnxFile, as_model, names_read

INPUT, OUTPUT = "images", "outputs"  # as in our own graphs
AXES_AS_INPUT = 18  # the opset from which reductions take their axes so
TINY = 1e-30  # keeps a logarithm or a quotient finite


class Pixels(NamedTuple):
    """What the maker's graph takes: (pixel - mean) / std, of pixels from 0 to 255, in its colour order."""

    height: int
    width: int
    colour: str
    mean: Sequence[float]
    std: Sequence[float]

    @property
    def side(self) -> int:
        return max(self.height, self.width)


class Reading(NamedTuple):
    """What to make of one of its outputs."""

    output: str
    values: int  # for each image
    live: int | str | None = None  # a column; "high" or "low" for a lone value; None for an embedding
    probabilities: bool = False


def wrapped(file: OnnxFile, pixels: Pixels, reading: Reading, batch: int | None) -> bytes:
    graph = _Graph(file, pixels)
    shape = graph.constant([-1, reading.values], np.int64)
    values = graph.add("Reshape", graph.add("Cast", reading.output, to=TensorProto.FLOAT), shape)
    if reading.live is None:
        length = graph.add("Add", graph.reduce("ReduceL2", values), graph.constant(TINY))
        result, rest = graph.add("Div", values, length), [reading.values]
    else:
        log_odds = _log_odds(graph, values, reading)
        result, rest = graph.add("Reshape", log_odds, graph.constant([-1], np.int64)), []
    graph.nodes.append(helper.make_node("Identity", [result], [OUTPUT]))
    output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [batch or "batch", *rest])
    return graph.serialised([output], batch)


def with_own_outputs(file: OnnxFile, pixels: Pixels, batch: int) -> bytes:
    """Only the input is wrapped, so that the outputs can be looked at."""
    outputs = [helper.make_empty_tensor_value_info(output.name) for output in file.model.graph.output]
    return _Graph(file, pixels).serialised(outputs, batch)


class _Graph(GraphBuilder):
    """Starts as our input, its conversion, and the maker's nodes. It keeps to operators of every opset."""

    def __init__(self, file: OnnxFile, pixels: Pixels) -> None:
        super().__init__()
        self._file, self._side = file, pixels.side
        x = self.add("Cast", INPUT, to=TensorProto.FLOAT)
        for axis, length in ((1, pixels.height), (2, pixels.width)):
            if length < pixels.side:  # the 112x96 alignment is the middle of the 112x112 one
                x = self.pick(x, np.arange(length) + (pixels.side - length) // 2, axis)
        if pixels.colour == "bgr":
            x = self.pick(x, [2, 1, 0], axis=3)
        if set(pixels.mean) != {0} or set(pixels.std) != {1}:
            x = self.add("Div", self.add("Sub", x, self.constant(pixels.mean)), self.constant(pixels.std))
        if file.channels_first:
            x = self.add("Transpose", x, perm=[0, 3, 1, 2])
        self.nodes.append(helper.make_node("Cast", [x], [file.input], to=file.pixel_type))
        self.nodes += file.model.graph.node

    def pick(self, x: str, places: Any, axis: int = 1) -> str:
        return self.add("Gather", x, self.constant(places, np.int64), axis=axis)

    def reduce(self, operator: str, x: str) -> str:
        """(B, N) to (B, 1)."""
        if self._file.opset < AXES_AS_INPUT:
            return self.add(operator, x, axes=[1])
        return self.add(operator, x, self.constant([1], np.int64))

    def serialised(self, outputs: list[ValueInfoProto], batch: int | None) -> bytes:
        shape = [batch or "batch", self._side, self._side, 3]
        images = helper.make_tensor_value_info(INPUT, TensorProto.UINT8, shape)
        theirs = self._file.model.graph
        read = names_read(theirs)
        weights = [*self.constants, *(tensor for tensor in theirs.initializer if tensor.name in read)]
        graph = helper.make_graph(
            self.nodes, "imported", [images], outputs, weights, sparse_initializer=theirs.sparse_initializer
        )
        return as_model(graph, self._file).SerializeToString()


def _log_odds(graph: _Graph, values: str, reading: Reading) -> str:
    """Of the live class against all the others together."""

    def log(x: str) -> str:
        return graph.add("Log", graph.add("Add", graph.add("Relu", x), graph.constant(TINY)))

    if isinstance(reading.live, str):
        if reading.probabilities:
            values = graph.add("Sub", log(values), log(graph.add("Sub", graph.constant(1), values)))
        return values if reading.live == "high" else graph.add("Neg", values)
    live = graph.pick(values, [reading.live])
    others = graph.pick(values, [column for column in range(reading.values) if column != reading.live])
    if reading.probabilities:
        return graph.add("Sub", log(live), log(graph.reduce("ReduceL1", others)))
    return graph.add("Sub", live, graph.reduce("ReduceLogSumExp", others))

"""MTCNN's three networks in ONNX Runtime, with facenet-pytorch's weights.

That package would import torch and torchvision, which takes longer than all the rest of a `predict`.
"""

import pickle
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from datamodules.onnx_builder import GraphBuilder
from datamodules.onnx_sessions import open_session

POOLS = {"pnet": (2,), "rnet": (3, 3), "onet": (3, 3, 2)}  # the window after each of the first layers
OPSET, IR_VERSION = 17, 8
HEADER_PICKLES = 3

Layer = tuple[np.ndarray, np.ndarray]  # weight and bias


class Network:
    """Takes (B, 3, H, W) pixels from 0 to 255. It has one thread, so a forked worker can use it."""

    def __init__(self, name: str) -> None:
        file = distribution("facenet-pytorch").locate_file(f"facenet_pytorch/data/{name}.pt")
        self._session = open_session(_graph(_read_weights(Path(str(file))), POOLS[name]), threads=1)

    def __call__(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each place a face's probability (B, h, w), and box shifts and any landmarks (B, h, w, C)."""
        [outputs] = self._session.run(None, {"pixels": (pixels - np.float32(127.5)) / np.float32(128)})
        return 1 / (1 + np.exp(outputs[:, 0] - outputs[:, 1])), np.moveaxis(outputs[:, 2:], 1, 3)


def _graph(weights: dict[str, np.ndarray], pools: Sequence[int]) -> bytes:
    """Convolutions with PReLUs, then all the heads as one more."""
    slopes = [value for name, value in weights.items() if name.startswith("prelu")]
    names = [name.removesuffix(".bias") for name in weights if name.endswith(".bias")]
    layers: list[Layer] = [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]
    head_weights, head_biases = zip(*layers[len(slopes) :], strict=True)
    layers[len(slopes) :] = [(np.concatenate(head_weights), np.concatenate(head_biases))]
    built, x, channels = GraphBuilder(), "pixels", 3
    for place, (weight, bias) in enumerate(layers):
        kernel = weight if weight.ndim == 4 else _as_kernel(weight, channels)
        x, channels = built.add("Conv", x, built.constant(kernel), built.constant(bias)), len(bias)
        if place < len(slopes):  # the PRelu operator would take twice as long as all the rest
            slope = slopes[place][:, None, None]
            leak = built.add("Mul", x, built.constant(slope))
            x = built.add("Add", leak, built.add("Mul", built.add("Relu", x), built.constant(1 - slope)))
        if place < len(pools):
            x = built.add("MaxPool", x, kernel_shape=[pools[place]] * 2, strides=[2, 2], ceil_mode=1)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.FLOAT, [None, 3, None, None])
    outputs = helper.make_tensor_value_info(x, TensorProto.FLOAT, None)
    graph = helper.make_graph(built.nodes, "mtcnn", [pixels], [outputs], built.constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
    return bytes(model.SerializeToString())


def _as_kernel(dense: np.ndarray, channels: int) -> np.ndarray:
    """A dense layer is a convolution over the whole map, whose inputs run by column, row and channel."""
    side = round((dense.shape[1] / channels) ** 0.5)
    return dense.reshape(len(dense), side, side, channels).transpose(0, 3, 2, 1)


class _StoredTensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def within(self, storages: dict[str, bytes]) -> np.ndarray:
        strides = [4 * stride for stride in self.strides]
        return np.ndarray(self.shape, "<f4", storages[self.storage], 4 * self.offset, strides)


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_ins: dict[str, Any] = {
            "OrderedDict": type("Weights", (dict,), {}),
            "FloatStorage": None,
            "_rebuild_tensor_v2": lambda *fields: _StoredTensor(*fields[:4]),
        }
        return stand_ins[name]

    def persistent_load(self, reference: Any) -> Any:
        return reference[2]  # the storage's key


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    """torch's older format: a header, the tensors' layouts, their storages' keys, then each one's floats."""
    with path.open("rb") as file:
        tensors, keys = [_TensorUnpickler(file).load() for _ in range(HEADER_PICKLES + 2)][HEADER_PICKLES:]
        storages = {key: file.read(4 * int.from_bytes(file.read(8), "little")) for key in keys}
    return {name: tensor.within(storages) for name, tensor in tensors.items()}

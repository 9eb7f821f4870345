"""The exported graph in OpenVINO, on a CPU."""

import math
import sys
import threading
from functools import cache
from typing import Any

import numpy as np

from datamodules.cores import usable_threads
from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, ModelFolder
from lightning_app.inference.runtimes import (
    INT8_WEIGHT_LEVELS,
    Network,
    Precision,
    RuntimeName,
    fixed_batches,
)
from modules.errors import ModelError

TELEMETRY = "openvino_telemetry"
FEW_IMAGES = 2  # a photo or a pair, for which somebody is waiting
MOST_STREAMS = 4


class _Compiled:
    """Takes one image at a time, since fixed shapes get the best kernels.

    A few images each get all the cores. A batch's images run side by side, which spares the cores from
    waiting for each other after every layer. Each form is compiled when it is first needed.
    """

    def __init__(self, graph: Any, precision: str, batch: int, **settings: str) -> None:
        self._graph, self._batch = graph, batch
        self._settings = {"INFERENCE_PRECISION_HINT": precision, **settings}
        self._queues: dict[int, Any] = {}
        self._previous_batch = 0  # a long job's last few images are not worth compiling for
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        parts = list(fixed_batches(images, self._batch))
        outputs: list[Any] = [None] * len(parts)
        with self._lock:
            in_bulk = max(len(images), self._previous_batch) > FEW_IMAGES
            self._previous_batch = len(images)
            queue = self._queue(math.gcd(usable_threads(), MOST_STREAMS) if in_bulk else 1)
            for place, part in enumerate(parts):
                queue.start_async(part, (outputs, place))
            queue.wait_all()
        return np.concatenate(outputs)

    def _queue(self, streams: int) -> Any:
        if streams not in self._queues:
            settings = self._settings | {
                "INFERENCE_NUM_THREADS": usable_threads(),
                "PERFORMANCE_HINT": "THROUGHPUT" if streams > 1 else "LATENCY",
                "NUM_STREAMS": str(streams),
                "ENABLE_CPU_PINNING": False,
            }
            compiled = _core().compile_model(self._graph, "CPU", settings)
            self._queues[streams] = _openvino().AsyncInferQueue(compiled, streams)
            self._queues[streams].set_callback(_keep_output)
        return self._queues[streams]


def load(model: ModelFolder, name: RuntimeName, precision: Precision) -> Network:
    path = model.file(INT8_FILE if precision == "int8" else GRAPH_FILE)
    core, size, batch = _core(), model.about.image_size, model.about.batch or 1
    try:
        graph = core.read_model(path)
        graph.reshape([batch, size, size, 3])
    except RuntimeError as error:
        raise ModelError(f"OpenVINO cannot load {path}. Copy or export the model again.") from error
    if _has_wide_int8_weights(graph) and _int8_saturates(core):
        return _Compiled(graph, "f32", batch, LP_TRANSFORMS_MODE="NO")  # the same network, in floating point
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return _Compiled(graph, "bf16" if has_bfloat16 and precision != "32" else "f32", batch)


def _has_wide_int8_weights(graph: Any) -> bool:
    """As version 1 wrote them."""
    constants = (node for node in graph.get_ops() if node.get_type_name() == "Constant")
    weights = (node.data for node in constants if node.get_element_type() == _openvino().Type.i8)
    return any(max(int(levels.max()), -int(levels.min())) > INT8_WEIGHT_LEVELS for levels in weights)


def _int8_saturates(core: Any) -> bool:
    """Tried on the largest operands, since OpenVINO does not say which instructions it will use."""
    ops, count = _openvino().opset13, 64
    pixels = ops.parameter([1, count, 4, 4], np.float32)
    activations = ops.fake_quantize(pixels, *map(np.float32, (0, 255, 0, 255)), 256)
    levels = ops.convert(np.full((count, count, 1, 1), 127, np.int8), np.float32)
    sums = ops.convolution(activations, ops.multiply(levels, np.float32(0.5)), [1, 1], [0, 0], [0, 0], [1, 1])
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
    run = core.compile_model(_openvino().Model(sums, [pixels]), "CPU", settings)
    return bool(run(np.full((1, count, 4, 4), 255, np.float32))[0].min() < count * 255 * 127 * 0.5)


def _keep_output(request: Any, destination: tuple[list[Any], int]) -> None:
    outputs, place = destination
    outputs[place] = request.get_output_tensor().data.copy()


@cache
def _core() -> Any:
    """One for the process. Each sets a signal stack, and two that are freed can leave a dead one in use."""
    return _openvino().Core()


def _openvino() -> Any:
    """Importing OpenVINO reports to its makers, unless its telemetry package seems not to be installed."""
    hidden = TELEMETRY not in sys.modules
    if hidden:
        sys.modules[TELEMETRY] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if hidden:
            del sys.modules[TELEMETRY]
    return openvino

"""The exported graph in OpenVINO, on a CPU."""

import sys
import threading
from typing import Any

import numpy as np

from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, ModelFolder
from lightning_app.inference.runtimes import Network, Precision, RuntimeName, threads
from modules.errors import ModelError

TELEMETRY = "openvino_telemetry"


class _Streams:
    """Runs single images side by side. Fixed shapes get the best kernels, and one image stays in cache."""

    def __init__(self, compiled: Any) -> None:
        self._queue = _openvino().AsyncInferQueue(compiled)
        self._queue.set_callback(_keep_output)
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        outputs: list[Any] = [None] * len(images)
        with self._lock:
            for place, image in enumerate(images):
                self._queue.start_async(image[None], (outputs, place))
            self._queue.wait_all()
        return np.concatenate(outputs)


def load(model: ModelFolder, name: RuntimeName, precision: Precision) -> Network:
    path = model.file(INT8_FILE if precision == "int8" else GRAPH_FILE)
    core, size = _openvino().Core(), model.about.image_size
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16 and precision != "32" else "f32",
        "INFERENCE_NUM_THREADS": threads(),
        "ENABLE_CPU_PINNING": False,
    }
    try:
        graph = core.read_model(path)
        graph.reshape([1, size, size, 3])
        return _Streams(core.compile_model(graph, "CPU", settings))
    except RuntimeError as error:
        raise ModelError(f"OpenVINO cannot load {path}. Copy or export the model again.") from error


def _keep_output(request: Any, destination: tuple[list[Any], int]) -> None:
    outputs, place = destination
    outputs[place] = request.get_output_tensor().data.copy()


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

"""The exported graph in ONNX Runtime, on a CPU."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, ModelFolder
from lightning_app.inference.runtimes import Network, Precision, RuntimeName, fixed_batches, threads
from modules.errors import ModelError

SILENT = 4  # errors still raise


def load(model: ModelFolder, name: RuntimeName, precision: Precision) -> Network:
    path = model.file(INT8_FILE if precision == "int8" else GRAPH_FILE)
    try:
        session = open_session(path)
    except Exception as error:  # its errors share no narrower base class
        raise ModelError(f"ONNX Runtime cannot load {path}. Copy or export the model again.") from error
    return as_network(session, model.about.batch)


def as_network(session: Any, batch: int | None) -> Network:
    """`batch` is the only size that the graph takes, if it has one."""
    name_of_input = session.get_inputs()[0].name

    def run(images: np.ndarray) -> np.ndarray:
        batches = fixed_batches(images, batch) if batch else [images]
        return np.concatenate([session.run(None, {name_of_input: part})[0] for part in batches])

    return run


def open_session(graph: Path | bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library starts; the call below comes too late
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads(), SILENT
    # Threads that spin between batches would take the cores from the face detector.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Version 1's int8 weights exceed INT8_WEIGHT_LEVELS. This gives them a slower kernel where they need it.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

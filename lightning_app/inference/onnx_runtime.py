"""The exported graph in ONNX Runtime, on a CPU."""

from typing import Any

import numpy as np

from datamodules.onnx_sessions import open_session
from lightning_app.inference.model_folder import GRAPH_FILE, INT8_FILE, ModelFolder
from lightning_app.inference.runtimes import Network, Precision, RuntimeName, fixed_batches
from modules.errors import ModelError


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

"""Writing a network as one ONNX file."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import nn

from modules.errors import ModelError

INPUT, OUTPUT = "images", "outputs"
OPSET = 20  # the first with GELU as one operator


def write_onnx(network: nn.Module, image_size: int, path: Path) -> None:
    """The graph takes (batch, image_size, image_size, 3) uint8 RGB, for any batch."""
    example = torch.zeros(2, image_size, image_size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                (example,),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: "batch"},),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(f"This network cannot be written as ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter annotates the graph with stack traces, which name this machine's folders.
    values = [*graph.input, *graph.output, *graph.value_info, *graph.initializer]
    annotated: list[Any] = [model, graph, *graph.node, *values]
    for part in annotated:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(model, path)

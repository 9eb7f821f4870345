"""Writing a PyTorch network into a model folder, as weights and as a graph."""

from pathlib import Path

from safetensors.torch import save
from torch import nn

from lightning_app.inference.model_folder import GRAPH_FILE, WEIGHTS_FILE
from modules.networks.onnx_graph import write_onnx


def write_network_files(network: nn.Module, image_size: int, folder: Path) -> None:
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(save(weights))
    write_onnx(network, image_size, folder / GRAPH_FILE)

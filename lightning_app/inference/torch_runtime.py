"""The exported weights in PyTorch, on a CPU or a CUDA device."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from lightning_app.inference.model_folder import WEIGHTS_FILE, Description, ModelFolder
from lightning_app.inference.runtimes import Network, Precision, RuntimeName
from lightning_app.runs.classes import recorded_class
from modules.errors import ModelError
from modules.gpus import check_gpu_kernels
from modules.networks.iresnet_embedder import IResNetEmbedder

if TYPE_CHECKING:
    from modules.face_model import FaceModel


def has_gpu() -> bool:
    """Whether there is one that this torch build has kernels for."""
    try:
        check_gpu_kernels()
    except ModelError:
        return False
    return torch.cuda.is_available()


def load(model: ModelFolder, name: RuntimeName, precision: Precision) -> Network:
    path = model.file(WEIGHTS_FILE)
    try:
        with torch.random.fork_rng(devices=[]):
            network = _untrained(model.about)
        network.load_state_dict(load_file(path))
    except (SafetensorError, RuntimeError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} does not fit its model.json. Copy or export the model again.") from error
    device = "cuda" if name == "cuda" else "cpu"
    network.to(device)
    half = torch.bfloat16 if device == "cpu" else torch.float16  # every CUDA GPU has it, and it is finer

    @torch.inference_mode()
    def run(images: np.ndarray) -> np.ndarray:
        with (
            torch.autocast(device, half, enabled=precision == "16"),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
        ):
            return network(torch.tensor(images, device=device)).float().cpu().numpy()

    return run


def model_arguments(about: Description) -> dict[str, Any]:
    """Those that rebuild the exported network, in today's format."""
    if about.model_class is not None:
        return about.architecture
    kind = _model_class(about)
    added = {**kind.without_initial_weights, **kind.version_1_arguments, "image_size": about.image_size}
    return added | about.architecture


def _untrained(about: Description) -> nn.Module:
    if about.imported:
        return IResNetEmbedder(**about.architecture)
    kind = _model_class(about)
    return kind(**kind.architecture(model_arguments(about))).inference_network()


def _model_class(about: Description) -> "type[FaceModel]":
    from modules.face_model import FaceModel  # `has_gpu` does without Lightning

    return recorded_class(about.class_path, FaceModel)

"""The exported weights in PyTorch, on a CPU or a CUDA device."""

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


def _untrained(about: Description) -> nn.Module:
    from modules.face_model import FaceModel  # `has_gpu` does without Lightning

    kind = recorded_class(about.class_path, FaceModel)
    arguments = about.architecture
    if about.model_class is None:
        arguments = {
            **kind.without_initial_weights,
            **kind.version_1_arguments,
            **arguments,
            "image_size": about.image_size,
        }
    return kind(**kind.architecture(arguments)).inference_network()

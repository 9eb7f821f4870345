"""The exported weights in PyTorch, on a CPU or a CUDA device."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from lightning_app import hardware
from lightning_app.errors import CommandError
from lightning_app.inference.model_folder import WEIGHTS_FILE, Description, ModelFolder
from lightning_app.inference.runtimes import Network, Precision, RuntimeName
from modules.errors import ModelError

# The constructor arguments that shape each task's inference network.
ARCHITECTURE = {
    "liveness": ("backbone", "backbone_args", "ldc_blocks", "operator"),
    "recognition": (
        *("method", "backbone", "race_backbone", "depths", "race_depths"),
        *("widths", "embedding_size", "ct_stages", "heads"),
    ),
}
TIMM_FILE_ARGUMENTS = ("checkpoint_path", "cache_dir", "pretrained_cfg", "pretrained_cfg_overlay")


def architecture(task: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a model's arguments that shape its network. None of them names a file."""
    kept = {name: arguments[name] for name in ARCHITECTURE[task]}
    if timm_arguments := kept.get("backbone_args"):
        kept["backbone_args"] = {k: v for k, v in timm_arguments.items() if k not in TIMM_FILE_ARGUMENTS}
    return kept


def write_weights(network: nn.Module, path: Path) -> None:
    path.write_bytes(save({name: tensor.contiguous() for name, tensor in network.state_dict().items()}))


def has_gpu() -> bool:
    """Whether there is one that this torch build has kernels for."""
    try:
        hardware.check_gpu_kernels()
    except CommandError:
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
    arguments = architecture(about.task, about.architecture)
    arguments["image_size"] = about.image_size
    if about.task == "liveness":
        from modules.networks.ldcformer import LDCformer

        arguments["backbone_args"] = arguments["backbone_args"] or {}
        return LDCformer(pretrained=False, **arguments).folded()
    from modules.pct_fair_fr import PCTFairFR

    return PCTFairFR(identities=2, groups=2, **arguments).inference_network()  # both counts are dropped

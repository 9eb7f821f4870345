"""Whether this torch build can use the GPUs that are present."""

import torch

from modules.errors import ModelError

V100_INSTALL = 'pip install --force-reinstall "torch==2.14.*" torchvision --index-url https://download.pytorch.org/whl/cu126'
NEWEST_IN_CUDA_12_ONLY = (7, 2)


def default_accelerator() -> str:
    """Never Apple's MPS, which has no float64 for scores."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def check_gpu_kernels() -> None:
    """Raise if this torch build cannot run on a GPU that is present."""
    built = torch.cuda.get_arch_list()
    for index in range(torch.cuda.device_count()):
        capability = torch.cuda.get_device_capability(index)
        if not any(_runs_on(architecture, capability) for architecture in built):
            older = capability <= NEWEST_IN_CUDA_12_ONLY
            raise ModelError(
                f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
                f"(sm_{capability[0]}{capability[1]}). Install a build that has:\n  "
                + (V100_INSTALL if older else "pip install --upgrade torch torchvision")
            )


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """Machine code runs on later GPUs of its generation; PTX is compiled for any later GPU."""
    kind, _, number = architecture.partition("_")
    built = divmod(int(number.rstrip("af")), 10)
    return built <= capability and (kind == "compute" or built[0] == capability[0])

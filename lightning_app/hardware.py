"""What the machine can do, and the Trainer settings that follow from it."""

import ctypes
import os
import platform
from typing import Any

import torch

from lightning_app.errors import CommandError

V100_INSTALL = 'pip install --force-reinstall "torch==2.14.*" torchvision --index-url https://download.pytorch.org/whl/cu126'
NEWEST_IN_CUDA_12_ONLY = (7, 2)
FIRST_WITH_BF16 = (8, 0)
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def default_accelerator() -> str:
    """Never Apple's MPS, which has no float64 for scores."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def native_precision(accelerator: str) -> str:
    if accelerator == "cuda":
        # By capability: `is_bf16_supported` counts emulation, and opens GPU 0 in every rank.
        return "bf16-mixed" if torch.cuda.get_device_capability(0) >= FIRST_WITH_BF16 else "16-mixed"
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each step would fault its activations in afresh."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_MMAP_MAX_" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)  # never


def check_gpu_kernels() -> None:
    """Raise if this torch build cannot run on a GPU that is present."""
    built = torch.cuda.get_arch_list()
    for index in range(torch.cuda.device_count()):
        capability = torch.cuda.get_device_capability(index)
        if not any(_runs_on(architecture, capability) for architecture in built):
            older = capability <= NEWEST_IN_CUDA_12_ONLY
            raise CommandError(
                f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} "
                f"(sm_{capability[0]}{capability[1]}). Install a build that has:\n  "
                + (V100_INSTALL if older else "pip install --upgrade torch torchvision")
            )


def launcher_layout() -> dict[str, Any]:
    """Devices and nodes as torchrun or srun started them, so that users need not say them twice."""
    environment = os.environ
    if "TORCHELASTIC_RUN_ID" in environment:
        per_node = int(environment["LOCAL_WORLD_SIZE"])
        return {"devices": per_node, "num_nodes": int(environment["WORLD_SIZE"]) // per_node}
    if under_slurm():
        nodes = int(environment.get("SLURM_NNODES", 1))
        return {"devices": int(environment["SLURM_NTASKS"]) // nodes, "num_nodes": nodes}
    return {}


def under_slurm() -> bool:
    """Whether srun started one process per device. Within a one-task job, Lightning starts them itself."""
    tasks = int(os.environ.get("SLURM_NTASKS", 1))
    return tasks > 1 and "SLURM_STEP_ID" in os.environ and "TORCHELASTIC_RUN_ID" not in os.environ


def _runs_on(architecture: str, capability: tuple[int, int]) -> bool:
    """Machine code runs on later GPUs of its generation; PTX is compiled for any later GPU."""
    kind, _, number = architecture.partition("_")
    built = divmod(int(number.rstrip("af")), 10)
    return built <= capability and (kind == "compute" or built[0] == capability[0])

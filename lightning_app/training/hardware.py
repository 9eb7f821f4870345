"""What the machine can do, and the Trainer settings that follow from it."""

import os
from typing import Any

import torch

from datamodules.cores import cpu_has_bfloat16, started_by_srun

FIRST_WITH_BF16 = (8, 0)


def native_precision(accelerator: str) -> str:
    if accelerator == "cuda":
        # By capability: `is_bf16_supported` counts emulation, and opens GPU 0 in every rank.
        return "bf16-mixed" if torch.cuda.get_device_capability(0) >= FIRST_WITH_BF16 else "16-mixed"
    return "bf16-mixed" if cpu_has_bfloat16() else "32-true"


def launcher_layout() -> dict[str, Any]:
    """Devices and nodes as torchrun or srun started them, so that users need not say them twice."""
    environment = os.environ
    if "TORCHELASTIC_RUN_ID" in environment:
        per_node = int(environment["LOCAL_WORLD_SIZE"])
        return {"devices": per_node, "num_nodes": int(environment["WORLD_SIZE"]) // per_node}
    if started_by_srun():
        nodes = int(environment.get("SLURM_NNODES", 1))
        return {"devices": int(environment["SLURM_NTASKS"]) // nodes, "num_nodes": nodes}
    return {}

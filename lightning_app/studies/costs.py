"""What a trained model costs at inference: parameters, FLOPs and frames per second (LDCformer's Table 10)."""

import statistics
import time
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from lightning_app import hardware
from lightning_app.checkpoints import load_checkpoint, load_model
from lightning_app.studies.folder import read_record, update_record
from lightning_app.studies.plan import Plan

BATCH = 18
WARMUPS, REPEATS = 2, 5
CONVENTION = (
    "Of the inference network alone. FLOPs are the multiply-adds of matrix products and convolutions for a "
    f"batch of {BATCH} images. FPS is images per second at that batch in eager PyTorch, without detection."
)
AUTOCAST = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


def study_costs(plan: Plan) -> dict[str, dict[str, Any]]:
    """By variant. Each is measured once, when no cell runs beside it, and kept in the study's record."""
    known = read_record(plan.folder)["costs"]
    wanted = plan.shared["trainer"]["accelerator"]
    accelerator = "cpu" if wanted == "cpu" else hardware.default_accelerator()
    precision = plan.shared["trainer"]["precision"] or hardware.native_precision(accelerator)
    for cell in plan.cells:
        if cell.variant not in known and not cell.is_auxiliary and plan.finished(cell):
            model = load_model(load_checkpoint(cell.run.checkpoint))
            network, side = model.inference_network(), model.hparams["image_size"]
            known[cell.variant] = network_costs(network, side, torch.device(accelerator), str(precision))
            update_record(plan.folder, costs=known)
    return {name: known[name] for name in plan.study.variants if name in known}


def network_costs(network: nn.Module, side: int, device: torch.device, precision: str) -> dict[str, Any]:
    images = torch.randint(256, (BATCH, side, side, 3), dtype=torch.uint8)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "a CPU"
    threads = f" with {torch.get_num_threads()} threads" * (device.type == "cpu")
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        "flops": BATCH * multiply_adds(network, images[:1]) / 1e9,
        "fps": BATCH / _seconds(network.to(device), images.to(device), AUTOCAST.get(precision)),
        "hardware": f"{name}{threads}, {precision}",
    }


@torch.no_grad()
def multiply_adds(network: nn.Module, images: Tensor) -> int:
    # The counter does not see inside the CPU's fused attention, and takes a multiply-add as two operations.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network(images)
    return counter.get_total_flops() // 2


@torch.inference_mode()
def _seconds(network: nn.Module, images: Tensor, dtype: torch.dtype | None) -> float:
    times = []
    with torch.autocast(images.device.type, dtype, enabled=dtype is not None):
        for _ in range(WARMUPS + REPEATS):
            start = time.perf_counter()
            network(images).cpu()  # the copy waits for the GPU
            times.append(time.perf_counter() - start)
    return statistics.median(times[WARMUPS:])

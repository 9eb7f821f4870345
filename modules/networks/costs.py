"""What a network costs at inference: parameters, FLOPs and frames per second (LDCformer's Table 10)."""

import statistics
import time
from typing import TypedDict

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

BATCH = 18
WARMUPS, REPEATS = 2, 5
CONVENTION = (
    "Of the inference network alone. FLOPs are the multiply-adds of matrix products and convolutions for a "
    f"batch of {BATCH} images. FPS is images per second at that batch in eager PyTorch, without detection."
)
AUTOCAST = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}


class Costs(TypedDict):
    parameters: float  # millions
    flops: float  # billions
    fps: float
    hardware: str


def network_costs(network: nn.Module, side: int, device: torch.device, precision: str) -> Costs:
    images = torch.randint(256, (BATCH, side, side, 3), dtype=torch.uint8)
    cpu = f"a CPU with {torch.get_num_threads()} threads"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else cpu
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()) / 1e6,
        "flops": BATCH * multiply_adds(network, images[:1]) / 1e9,
        "fps": BATCH / _seconds(network.to(device), images.to(device), AUTOCAST.get(precision)),
        "hardware": f"{name}, {precision}",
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

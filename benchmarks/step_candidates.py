"""Ways to speed up a training step on a GPU. Each changes a `StepLoop`, or its process."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.flex_attention import flex_attention

from benchmarks.pct_key_blocks import attend_in_key_blocks
from benchmarks.step_loop import StepLoop
from modules.networks import cross_transformer
from modules.networks.cross_transformer_attention import Scores, attend_fused

GRAPH_WARMUPS = 3
FEWEST_FLEX_KEYS = 1000  # stage 1 has 3,136 and stage 2 has 784


def cuda_graph(loop: StepLoop) -> None:
    """The forward and backward passes. The optimiser stays outside, since its rates change."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(GRAPH_WARMUPS):
            loop.forward_and_backward()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        loss = loop.forward_and_backward()

    def replay() -> Tensor:
        graph.replay()
        return loss

    loop.fill_gradients = replay


def compiled(loop: StepLoop) -> None:
    """A CPU traces both passes and generates no code, which would take it minutes."""
    backend = "inductor" if loop.device == "cuda" else "aot_eager"
    loop.loss = torch.compile(loop.loss, fullgraph=True, backend=backend)


def key_blocks(loop: StepLoop) -> None:
    cross_transformer.attend = attend_in_key_blocks


def flex(loop: StepLoop) -> None:
    compiled_flex = torch.compile(attend_flex, fullgraph=True, dynamic=False)

    def attend(scores: Scores, value: Tensor) -> Tensor:
        return (compiled_flex if value.shape[2] >= FEWEST_FLEX_KEYS else attend_fused)(scores, value)

    cross_transformer.attend = attend


def attend_flex(scores: Scores, value: Tensor) -> Tensor:
    """The position terms are looked up inside the kernel, so queries and keys need no codes."""
    rows, columns, width = scores.rows, scores.columns, scores.columns.shape[3]

    def add_position(score: Tensor, image: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return score + rows[image, head, query, key // width] + columns[image, head, query, key % width]

    attended: Any = flex_attention(scores.query, scores.key, value, add_position, scale=1.0)
    return attended


Change = Callable[[StepLoop], None]
FOR_BOTH: list[tuple[Change, ...]] = [(cuda_graph,), (compiled,), (compiled, cuda_graph)]
CANDIDATES = {
    "liveness": FOR_BOTH,
    "recognition": [
        *FOR_BOTH,
        (key_blocks,),
        (key_blocks, cuda_graph),
        (flex,),
        (flex, cuda_graph),
    ],
}
NEED_A_GPU = {cuda_graph, flex}  # FlexAttention has no backward pass on a CPU

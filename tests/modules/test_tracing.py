"""Both training steps are one graph each, as torch.compile and CUDA graphs need."""

import pytest
import torch

from benchmarks.step_loop import recipe_model, step_loss
from benchmarks.training import plans


@pytest.mark.parametrize("task", ["liveness", "recognition"])
def test_a_step_traces_without_a_graph_break(task):
    model, batch = recipe_model(plans(task, tiny=True)[0], tiny=True)
    traced = torch.compile(step_loss, fullgraph=True, backend="eager")(model, batch)
    plain = step_loss(model, batch)
    torch.testing.assert_close(traced, plain, rtol=1e-4, atol=0)
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    found, expected = (
        torch.cat([part.flatten() for part in torch.autograd.grad(loss, learning)])
        for loss in (traced, plain)
    )
    assert (found - expected).norm() < 1e-2 * expected.norm()

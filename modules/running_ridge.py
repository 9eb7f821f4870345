"""Ridge regression as an optimiser, so that Lightning checkpoints and resumes it like any other."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


class RunningRidge(torch.optim.Optimizer):
    """Each step solves a linear head exactly, for all the rows observed so far. It reads no gradients.

    Only the rows' mean and scatter are kept, so memory does not grow with them. The penalty is on
    standardised features, and pulls towards the weights at the start: zero, or a trained run's.
    """

    def __init__(self, weight: nn.Parameter, bias: nn.Parameter, penalty: float) -> None:
        super().__init__([weight, bias], {"lr": 1.0})  # as a rate, a whole Newton step
        self._weight, self._bias, self._penalty = weight, bias, penalty

    @torch.no_grad()
    def observe(self, features: Tensor, targets: Tensor) -> None:
        """Add (N, D) features with their (N,) targets, by Chan's update, which is accurate in fp32."""
        rows = torch.cat([features, targets[:, None]], dim=1)
        state, (count, width) = self.state[self._weight], rows.shape
        if not state:
            state.update(count=0, start=self._weight.clone())
            state.update(mean=rows.new_zeros(width), scatter=rows.new_zeros(width, width))
        total, mean = state["count"] + count, rows.mean(dim=0)
        shift = mean - state["mean"]
        spread = torch.cat([rows - mean, shift[None] * (state["count"] * count / total) ** 0.5])
        state["scatter"].addmm_(spread.T, spread)  # in place, which autocast leaves alone
        state["mean"] += shift * count / total
        state["count"] = total

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        self._solve()
        return loss

    @torch.no_grad()
    def _solve(self) -> None:
        state = self.state[self._weight]
        scatter, mean = state["scatter"], state["mean"]
        system, with_target = scatter[:-1, :-1], scatter[:-1, -1]
        variation = system.diagonal()
        pull = self._penalty * variation + 1e-6 * variation.mean() + 1e-12  # a feature may be constant
        factor, _ = torch.linalg.cholesky_ex(system + pull.diag())  # the divergence guard reports NaN
        weight = torch.cholesky_solve((with_target + pull * state["start"])[:, None], factor)[:, 0]
        self._weight.copy_(weight)
        self._bias.copy_(mean[-1] - (mean[:-1] * weight).sum())

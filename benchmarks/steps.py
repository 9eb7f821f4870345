"""A profile of a recipe's training step, and each of `step_candidates` against that default step.

A candidate is equal if its loss and each parameter's gradient are about as near to fp32's as the default's
are. Each runs in a process of its own, so one that fails on this GPU does not spoil the next.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.autograd import DeviceType
from torch.profiler import profile

from benchmarks.measure import default_precision, isolated
from benchmarks.results import Result, Untimed
from benchmarks.step_candidates import CANDIDATES, NEED_A_GPU, Change
from benchmarks.step_loop import StepLoop, recipe_model
from benchmarks.training import FP32, RECIPES, Plan, plans
from modules.gpus import default_accelerator

Outcome = dict[str, np.ndarray]  # the loss, and a sample of each parameter's gradient
SAMPLED_VALUES = 4096
ERROR_ALLOWANCE, SMALLEST_ERROR = 3, 1e-3
PROFILED_OPERATORS = 15
LEAST_FOR_KEY_BLOCKS = 84  # pixels


def results(task: str, scratch: Path, tiny: bool) -> Iterator[Result | Untimed]:
    plan, title = plans(task, tiny)[-1], f"{RECIPES[task].title} step, {default_precision()}"
    default, usual, table = isolated(_default, plan, tiny).split()
    yield Result(title, plan.batch, "images", default, note=table)
    exact = isolated(_exact, plan, tiny).value
    for changes in CANDIDATES[task]:
        work = f"{title}, {' + '.join(change.__name__ for change in changes)}"
        if default_accelerator() != "cuda" and NEED_A_GPU.intersection(changes):
            yield Untimed(work, "needs a GPU")
            continue
        try:
            ours, outcome = isolated(_candidate, plan, tiny, changes).split()
        except Exception as error:  # such as Triton on a V100
            yield Untimed(work, f"{type(error).__name__}: {error}", failed=True)
            continue
        if unequal := unequal_parts(outcome, usual, exact):
            yield Untimed(work, f"{ours.value:.3f} s, but not equal in {', '.join(unequal)}", failed=True)
        else:
            yield Result(work, plan.batch, "images", ours, default, note="equal", against="default")


def unequal_parts(found: Outcome, usual: Outcome, exact: Outcome) -> list[str]:
    """A part may be as wrong as the default's typical part too, since its own can be exact by chance."""
    sizes = {name: np.linalg.norm(values) for name, values in exact.items()}
    errors = {name: np.linalg.norm(usual[name] - values) for name, values in exact.items()}
    typical = max(
        float(np.median([errors[name] / size for name, size in sizes.items() if size])), SMALLEST_ERROR
    )
    allowed = {name: ERROR_ALLOWANCE * (errors[name] + typical * sizes[name]) for name in exact}
    # Some gradients are zero but for rounding, such as that of a bias before a batch norm.
    noise = SMALLEST_ERROR * np.median(list(sizes.values()))
    return [name for name in exact if not np.linalg.norm(found[name] - exact[name]) <= allowed[name] + noise]


def _loop(plan: Plan, tiny: bool, precision: str) -> StepLoop:
    changes = {"image_size": LEAST_FOR_KEY_BLOCKS} if tiny and plan.task == "recognition" else {}
    return StepLoop(*recipe_model(plan, tiny, **changes), precision)


def _default(plan: Plan, tiny: bool) -> tuple[float, Outcome, str]:
    """Seconds, the outcome, and the profile."""
    loop = _loop(plan, tiny, default_precision())
    return *_measured(loop, plan), _profile(loop)


def _exact(plan: Plan, tiny: bool) -> Outcome:
    torch.backends.cudnn.allow_tf32 = False
    return _outcome(_loop(plan, tiny, FP32))


def _candidate(plan: Plan, tiny: bool, changes: Sequence[Change]) -> tuple[float, Outcome]:
    loop = _loop(plan, tiny, default_precision())
    for change in changes:
        change(loop)
    return _measured(loop, plan)


def _measured(loop: StepLoop, plan: Plan) -> tuple[float, Outcome]:
    outcome = _outcome(loop)  # before a step changes the weights
    return loop.seconds_per_step(plan), outcome


def _outcome(loop: StepLoop) -> Outcome:
    outcome = {"loss": loop.fill_gradients().float().cpu().numpy()}
    for name, parameter in loop.model.named_parameters():
        if parameter.grad is not None:
            sample = parameter.grad.flatten()[:: parameter.numel() // SAMPLED_VALUES + 1]
            outcome[name] = sample.cpu().numpy() / loop.scaler.get_scale()
    return outcome


def _profile(loop: StepLoop) -> str:
    """The operators that take most of one step on its device. A GPU waits for the rest of the step."""
    with profile() as profiler:
        loop.step()
    events = [event for event in profiler.key_averages() if event.device_type == DeviceType.CPU]
    column = "self_device_time_total" if loop.device == "cuda" else "self_cpu_time_total"
    costs = sorted(((getattr(e, column) / 1000, e.count, e.key) for e in events), reverse=True)
    lines = [f"{taken:8.1f} ms {calls:5} x {name}" for taken, calls, name in costs[:PROFILED_OPERATORS]]
    busy, calls = sum(cost[0] for cost in costs), sum(cost[1] for cost in costs if cost[0])
    return "\n".join([f"{loop.device} busy for {busy:.1f} ms, in {calls} operators", *lines])

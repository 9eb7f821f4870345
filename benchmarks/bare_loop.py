"""Steps of PCT's `baseline` method through `fit`, against a bare PyTorch loop.

The loop has the same network, loss, clipping and precision, and one batch that is already on its device.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import default_precision, isolated
from benchmarks.results import Result, Target
from benchmarks.step_loop import StepLoop, recipe_model
from benchmarks.training import Plan, plans, step_seconds, write_data

AS_FAST = 0.95  # repeats differ by about 5%


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    sizes = plans("recognition", tiny)
    for plan in sizes:
        write_data(plan, root := scratch / str(plan.batch))
        method = plan._replace(overrides=[*plan.overrides, "--model.method=baseline"])
        ours = isolated(step_seconds, method, root, default_precision())
        target = Target(ratio=AS_FAST if plan is sizes[-1] else None)
        work = f"PCT's baseline method, {default_precision()}"
        yield Result(work, plan.batch, "images a step", ours, isolated(_bare, plan, tiny), target)


def _bare(plan: Plan, tiny: bool) -> float:
    loop = StepLoop(*recipe_model(plan, tiny, method="baseline"), default_precision())
    return loop.seconds_per_step(plan)

"""Training steps through `fit`: the plainly written model in fp32, then ours in fp32 and at 16 bits.

The packaged recipes run on generated data from random weights, on one device, with an optimiser step after
every batch. At batch 32, PCT's baseline needs roughly 16 GiB.
"""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.exports import TINY_PCT, TINY_VIT
from benchmarks.measure import default_precision, has_16_bits, isolated
from benchmarks.results import Result, Target
from benchmarks.step_clock import timed_command
from benchmarks.stores import write_identities, write_ocim
from modules.gpus import default_accelerator

FP32 = "32-true"
IDENTITIES, DEV_IDENTITIES = 28_000, 2


class Recipe(NamedTuple):
    title: str
    config: str
    plain_model: str
    batch: int
    targets: dict[str, Target]  # by accelerator, for that batch at 16 bits


RECIPES = {
    "liveness": Recipe(
        "LDCformer",
        "fas_ocim.yaml",
        "benchmarks.fas_plain.PlainLDCformerFAS",
        18,
        {"cpu": Target(ratio=4.5), "cuda": Target(ratio=8, rate=1000)},
    ),
    "recognition": Recipe(
        "PCT",
        "fr_balancedface.yaml",
        "benchmarks.pct_plain.PlainPCT",
        32,
        {"cpu": Target(ratio=3, memory=0.25), "cuda": Target(ratio=4, rate=1250)},
    ),
}
SMALL_BATCH = 4
TINY: dict[str, dict[str, Any]] = {
    "liveness": {"image_size": 64, "backbone_args": TINY_VIT, "auxiliary_args": {"channels": [16] * 4}},
    "recognition": TINY_PCT | {"image_size": 32, "ct_stages": [1, 2, 3, 4]},
}


class Plan(NamedTuple):
    task: str
    batch: int
    warmups: int
    steps: int
    overrides: Sequence[str] = ()
    identities: int = IDENTITIES


def results(task: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    recipe = RECIPES[task]
    for plan in plans(task, tiny):
        write_data(plan, root := scratch / str(plan.batch))
        baseline = isolated(step_seconds, plan, root, FP32, recipe.plain_model)
        targets = {default_precision(): Target()}
        if plan.batch == recipe.batch:
            targets = {FP32: Target(ratio=1)}
            if default_accelerator() == "cuda":
                targets["16-mixed"] = Target()  # a V100's, whichever GPU this is
            if has_16_bits():
                targets[default_precision()] = recipe.targets[default_accelerator()]
        for precision, target in targets.items():
            ours = isolated(step_seconds, plan, root, precision)
            work = f"{recipe.title} training, {precision}"
            yield Result(work, plan.batch, "images a step", ours, baseline, target)


def plans(task: str, tiny: bool) -> list[Plan]:
    """The small input is a small batch."""
    if tiny:
        return [Plan(task, SMALL_BATCH, 0, 1, tiny_overrides(task), identities=16)]
    warmups, steps = (10, 40) if default_accelerator() == "cuda" else (2, 3)  # the heap grows for two steps
    return [Plan(task, batch, warmups, steps) for batch in (SMALL_BATCH, RECIPES[task].batch)]


def tiny_overrides(task: str) -> tuple[str, ...]:
    return tuple(
        f"--{'data' if name == 'image_size' else 'model'}.{name}={json.dumps(value)}"
        for name, value in TINY[task].items()
    )


def write_data(plan: Plan, root: Path) -> None:
    """Enough for the plan's steps to fall within one epoch."""
    draws = plan.batch * (plan.warmups + plan.steps + 1)
    if plan.task == "liveness":
        write_ocim(root, subjects=10 + draws // 3)
    else:
        write_identities(root / "people", plan.identities + DEV_IDENTITIES, draws // plan.identities + 2)


def step_seconds(plan: Plan, root: Path, precision: str, model_class: str | None = None) -> float:
    if model_class:
        os.environ["MALLOC_MMAP_MAX_"] = "65536"  # glibc's default, as a plain script has it
    timing = {"warmups": plan.warmups, "steps": plan.steps}
    clock = {"class_path": "benchmarks.step_clock.StepClock", "init_args": timing}
    return timed_command(
        *fit_command(plan, root, {"precision": precision, "callbacks": [clock]}, model_class)
    )


def fit_command(
    plan: Plan, root: Path, trainer: dict[str, Any], model_class: str | None = None
) -> list[object]:
    model: dict[str, Any] = {"class_path": model_class} if model_class else {}
    data = {"root": str(root), "batch_size": plan.batch}
    if plan.task == "liveness":
        model["init_args"] = {"pretrained": False}
    else:
        data |= {"train": "people", "images_per_step": plan.batch, "max_dev_identities": DEV_IDENTITIES}
    config = {"data": {"init_args": data}, "trainer": {"devices": 1} | trainer}
    (root / "timed.yaml").write_text(yaml.safe_dump(config | ({"model": model} if model else {})))
    configs = ["--config", RECIPES[plan.task].config, "--config", root / "timed.yaml"]
    return ["fit", *configs, "--runs", root / "runs", *plan.overrides]

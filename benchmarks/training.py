"""Training steps through `fit`: the plainly written model in fp32, then ours in fp32 and at 16 bits.

    python -m benchmarks.training liveness|recognition [--batch N] [--precision P] [--ours_only]

Further options go to `fit`, on both sides. The packaged recipes run on generated data from random weights, on
one device, with an optimiser step after every batch. At batch 32, PCT's baseline needs roughly 16 GiB.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from benchmarks.measure import hardware, isolated
from benchmarks.results import Report, Result, Target
from benchmarks.step_clock import timed_command
from benchmarks.stores import write_identities, write_ocim
from lightning_app.training.hardware import native_precision
from modules.gpus import default_accelerator

FP32 = "32-true"
IDENTITIES, DEV_IDENTITIES = 28_000, 2


class Recipe(NamedTuple):
    title: str
    config: str
    plain_model: str
    batch: int
    target: Target  # for that batch, at 16 bits
    tiny: tuple[str, ...]  # overrides that shrink it


RECIPES = {
    "liveness": Recipe(
        "LDCformer",
        "fas_ocim.yaml",
        "benchmarks.fas_plain.PlainLDCformerFAS",
        18,
        Target(ratio=4.5),
        ("--data.image_size=64", '--model.backbone_args={"depth": 3, "embed_dim": 48, "num_heads": 2}'),
    ),
    "recognition": Recipe(
        "PCT",
        "fr_balancedface.yaml",
        "benchmarks.pct_plain.PlainPCT",
        32,
        Target(ratio=3, memory=0.25),
        ("--data.image_size=32", "--model.backbone=iresnet18"),
    ),
}
SMALL_BATCH = 4


class Plan(NamedTuple):
    task: str
    batch: int
    warmups: int
    steps: int
    overrides: Sequence[str] = ()
    identities: int = IDENTITIES


def results(task: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    """The small input is a small batch."""
    if tiny:
        plans = [Plan(task, SMALL_BATCH, 0, 1, RECIPES[task].tiny, identities=16)]
    else:
        plans = [default_plan(task)._replace(batch=SMALL_BATCH), default_plan(task)]
    for plan in plans:
        in_fp32_too = plan.batch > SMALL_BATCH
        yield from compare(plan, scratch / str(plan.batch), [FP32] * in_fp32_too + [_native()])


def default_plan(task: str) -> Plan:
    warmups, steps = (10, 40) if default_accelerator() == "cuda" else (1, 2)
    return Plan(task, RECIPES[task].batch, warmups, steps)


def compare(plan: Plan, root: Path, precisions: Sequence[str], ours_only: bool = False) -> Iterator[Result]:
    recipe, draws = RECIPES[plan.task], plan.batch * (plan.warmups + plan.steps + 1)
    if plan.task == "liveness":
        write_ocim(root, subjects=10 + draws // 3)
    else:
        write_identities(root / "people", plan.identities + DEV_IDENTITIES, draws // plan.identities + 2)
    baseline = None if ours_only else isolated(_step_seconds, plan, root, FP32, recipe.plain_model)
    for precision in dict.fromkeys(precisions):
        ours = isolated(_step_seconds, plan, root, precision, None)
        applies = plan.batch == recipe.batch and precision == _native() != FP32
        note = "the target applies only where 16-bit arithmetic is native" if _native() == FP32 else ""
        target = recipe.target if applies else Target()
        work = f"{recipe.title} training, {precision}"
        yield Result(work, plan.batch, "images a step", ours, baseline, target, note)


def _native() -> str:
    return native_precision(default_accelerator())


def _step_seconds(plan: Plan, root: Path, precision: str, model_class: str | None) -> float:
    model: dict[str, Any] = {"class_path": model_class} if model_class else {}
    if model_class:
        os.environ["MALLOC_MMAP_MAX_"] = "65536"  # glibc's default, as a plain script has it
    data = {"root": str(root), "batch_size": plan.batch}
    if plan.task == "liveness":
        model["init_args"] = {"pretrained": False}
    else:
        data |= {"train": "people", "images_per_step": plan.batch, "max_dev_identities": DEV_IDENTITIES}
    timing = {"warmups": plan.warmups, "steps": plan.steps}
    trainer = {
        "devices": 1,
        "precision": precision,
        "callbacks": [{"class_path": "benchmarks.step_clock.StepClock", "init_args": timing}],
    }
    config = {"data": {"init_args": data}, "trainer": trainer} | ({"model": model} if model else {})
    (root / "timed.yaml").write_text(yaml.safe_dump(config))
    configs = ["--config", RECIPES[plan.task].config, "--config", root / "timed.yaml"]
    return timed_command("fit", *configs, "--runs", root / "runs", *plan.overrides)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("task", choices=RECIPES)
    for name in (numbers := ("batch", "warmups", "steps", "identities")):
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--precision", nargs="+", default=[FP32, _native()], help="ours; one or more")
    parser.add_argument("--ours_only", action="store_true", help="leave out the baseline")
    options, overrides = parser.parse_known_args()
    given = {name: value for name in numbers if (value := getattr(options, name)) is not None}
    plan = default_plan(options.task)._replace(overrides=overrides, **given)
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        for result in compare(plan, Path(scratch), options.precision, options.ours_only):
            print(Report(result, None), flush=True)


if __name__ == "__main__":
    main()

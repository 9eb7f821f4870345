"""A whole `fit` of a packaged recipe, with start-up, validation and checkpoints, against its steps alone.

The ratio is the share of the time that is training steps. Real epochs are longer, and their share is higher.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Measured, isolated, run_command
from benchmarks.results import SHARE_OF_LIMIT, Result, Target
from benchmarks.step_clock import StepsTotal
from benchmarks.stores import write_identities, write_ocim
from benchmarks.training import DEV_IDENTITIES, RECIPES, fit_command, plans
from modules.gpus import default_accelerator

STEPS_PER_EPOCH = {"cpu": 5, "cuda": 200}
EPOCHS = {"cpu": (1, 8), "cuda": (1, 10)}
DRAWS_PER_SUBJECT, IMAGES_PER_IDENTITY = 7, 8
FEWEST_SUBJECTS = 10


def results(task: str, scratch: Path, tiny: bool) -> Iterator[Result]:
    plan, device = plans(task, tiny)[-1], default_accelerator()
    draws = plan.batch * STEPS_PER_EPOCH[device]
    if task == "liveness":
        write_ocim(scratch, max(draws // DRAWS_PER_SUBJECT, FEWEST_SUBJECTS))
    else:
        identities = max(draws // IMAGES_PER_IDENTITY, FEWEST_SUBJECTS)
        write_identities(scratch / "people", identities + DEV_IDENTITIES, IMAGES_PER_IDENTITY)
    lengths = (1,) if tiny else EPOCHS[device]
    for epochs in lengths:
        trainer = {"max_epochs": epochs, "callbacks": [{"class_path": "benchmarks.step_clock.StepsTotal"}]}
        start = time.perf_counter()
        steps, images = isolated(_fit, fit_command(plan, scratch, trainer)).split()
        whole = Measured(time.perf_counter() - start, steps.peak_gib)
        target = Target(ratio=SHARE_OF_LIMIT if epochs == lengths[-1] else None)
        work, note = f"a whole fit of {RECIPES[task].config}", f"epochs: {epochs}"
        yield Result(work, images, "images", whole, steps, target, note, against="steps")


def _fit(command: list[object]) -> tuple[float, int]:
    run_command(*command)
    return StepsTotal.seconds, StepsTotal.images

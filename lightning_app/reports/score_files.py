"""A score file as a score table."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from datamodules.tables import numbers, read_table
from lightning_app.errors import CommandError
from lightning_app.tasks import RECOGNITION, TASKS, Task
from modules.metrics.score_table import Layout, checked, has_own_marks
from modules.metrics.thresholds import Threshold


class ScoreOptions(NamedTuple):
    """What a user says of a score file."""

    task: Task | None = None
    dev: Path | None = None
    threshold: float | None = None
    higher_is: str | None = None


def given_threshold(value: float | None) -> Threshold | None:
    return None if value is None else Threshold(value, "Given with --threshold.")


def read_scores(path: Path, layout: Layout) -> pd.DataFrame:
    return checked(read_all_columns(path), layout, str(path))


def read_all_columns(path: Path) -> pd.DataFrame:
    """Unchecked, and so with the samples' names."""
    table = read_table(path, ["label", "score"])
    return table.assign(score=numbers(table["score"], path))


def fitting_tasks(table: pd.DataFrame) -> set[Task]:
    """Those whose own labels or columns an unchecked table has."""
    return {
        task
        for task in TASKS.values()
        if all(
            has_own_marks(table, task.layout, other.layout) for other in TASKS.values() if other is not task
        )
    }


def task_of(table: pd.DataFrame, path: Path) -> Task:
    if len(tasks := fitting_tasks(table)) > 1:
        raise CommandError(f"{path} could hold anti-spoofing or verification scores. Say which with --kind.")
    return next(iter(tasks), RECOGNITION)  # a bare 1 and 0 is how verification files are labelled

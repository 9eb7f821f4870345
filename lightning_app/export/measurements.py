"""An exported network's error rates on prepared data."""

from typing import Any, cast

import numpy as np
import pandas as pd

from datamodules.evaluation_sets import EvaluationSet
from lightning_app.inference.model_folder import Measurement
from lightning_app.inference.runtimes import Runtime
from lightning_app.inference.scoring import BATCH_SIZE, as_scores
from lightning_app.reports.terminal import progress_bar
from lightning_app.tasks import Task
from modules.metrics.thresholds import Threshold


def score_table(runtime: Runtime, scored: EvaluationSet) -> pd.DataFrame:
    """The table that `test` would write for this set."""
    outputs = []
    with progress_bar(f"{scored.name} ({runtime})") as show_progress:
        for start in range(0, len(scored), BATCH_SIZE):
            positions = range(start, min(start + BATCH_SIZE, len(scored)))
            outputs.append(runtime(scored[list(positions)].images.numpy()))
            show_progress(positions.stop, len(scored))
    return scored.score_table(as_scores(np.concatenate(outputs)))


def measurement(
    task: Task, table: pd.DataFrame, threshold: float | None, *, data: str, role: str, by: str, unscored: int
) -> Measurement:
    figures = task.measure(table, threshold=None if threshold is None else Threshold(threshold, ""))
    keys = [m.key for m in task.metrics if m.on_card and (threshold is not None or not m.at_threshold)]
    by_group = [*task.counts, *(key for key in keys if task.metric(key).at_threshold)]
    groups = figures.get("groups", {}) if "group" in table and threshold is not None else {}
    groups = {name: {key: group.get(key) for key in by_group} for name, group in groups.items()}
    row = Measurement(data=data, role=role, by=by, threshold=threshold, unscored=unscored, groups=groups)
    return cast(Measurement, row | {key: figures[key] for key in (*task.counts, *keys)})


def figure_of(row: Measurement, key: str) -> Any:
    """One of its task's counts or metrics, or None."""
    return row.get(key)


def int8_measurement(
    task: Task, runtime: Runtime, scored: EvaluationSet, table: pd.DataFrame, reference: Measurement
) -> Measurement:
    """The int8 `runtime`'s row for the set that gave `table` and `reference`, with what it changes."""
    coarse, threshold = score_table(runtime, scored), reference["threshold"]
    data, role, unscored = reference["data"], reference["role"], reference["unscored"]
    row = measurement(task, coarse, threshold, data=data, role=role, by=str(runtime), unscored=unscored)
    pairs = {m.key: (figure_of(row, m.key), figure_of(reference, m.key)) for m in task.metrics}
    row["change"] = {key: pair[0] - pair[1] for key, pair in pairs.items() if None not in pair}
    before, after = table["score"].to_numpy(), coarse["score"].to_numpy()
    row["change"]["largest_score_difference"] = float(np.abs(after - before).max())
    if threshold is not None:
        row["change"]["decisions"] = int(((before >= threshold) != (after >= threshold)).sum())
    return row

"""An exported network's error rates on prepared data."""

from typing import Any

import numpy as np
import pandas as pd

from datamodules.evaluation_sets import EvaluationSet
from lightning_app.inference.runtimes import Runtime
from lightning_app.inference.scoring import BATCH_SIZE, as_scores
from lightning_app.terminal import progress_bar
from modules.metrics.pad import pad_metrics
from modules.metrics.thresholds import Threshold
from modules.metrics.verification import verification_metrics

COUNTS = {"liveness": ("live", "attacks"), "recognition": ("genuine", "impostors")}
RATES = {"liveness": ("apcer", "bpcer", "hter"), "recognition": ("fmr", "fnmr")}


def score_table(task: str, runtime: Runtime, scored: EvaluationSet) -> pd.DataFrame:
    """The table that `test` would write for this set."""
    outputs = []
    with progress_bar(f"{scored.name} ({runtime})") as show_progress:
        for start in range(0, len(scored), BATCH_SIZE):
            positions = range(start, min(start + BATCH_SIZE, len(scored)))
            outputs.append(runtime(scored[list(positions)].images.numpy()))
            show_progress(positions.stop, len(scored))
    return scored.score_table(as_scores(task, np.concatenate(outputs)))


def dev_threshold(task: str, table: pd.DataFrame) -> Threshold:
    """By the rule that `test` follows."""
    figures = pad_metrics(table, table) if task == "liveness" else verification_metrics(table, table)
    return Threshold(figures["threshold"], figures["threshold_source"])


def measurement(
    task: str, table: pd.DataFrame, threshold: float | None, *, data: str, role: str, by: str, unscored: int
) -> dict[str, Any]:
    """One row of the model card. It holds counts and rates only, and so names nobody."""
    measure = pad_metrics if task == "liveness" else verification_metrics
    figures = measure(table, threshold=None if threshold is None else Threshold(threshold, ""))
    keys = [*COUNTS[task], *(() if threshold is None else RATES[task])]
    groups = figures.get("groups", {}) if "group" in table and threshold is not None else {}
    return {
        **{"data": data, "role": role, "by": by, "threshold": threshold, "unscored": unscored},
        **{key: figures[key] for key in (*keys, "auc", "eer")},
        "groups": {name: {key: group[key] for key in keys} for name, group in groups.items()},
    }


def int8_measurement(
    task: str, runtime: Runtime, scored: EvaluationSet, table: pd.DataFrame, reference: dict[str, Any]
) -> dict[str, Any]:
    """The int8 `runtime`'s row for the set that gave `table` and `reference`, with what it changes."""
    coarse, threshold = score_table(task, runtime, scored), reference["threshold"]
    context = {key: reference[key] for key in ("data", "role", "unscored")}
    row = measurement(task, coarse, threshold, by=str(runtime), **context)
    before, after = table["score"].to_numpy(), coarse["score"].to_numpy()
    change = {key: row[key] - reference[key] for key in (*RATES[task], "auc", "eer") if key in row}
    change["largest_score_difference"] = float(np.abs(after - before).max())
    if threshold is not None:
        change["decisions"] = int(((before >= threshold) != (after >= threshold)).sum())
    return row | {"change": change}

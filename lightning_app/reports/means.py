"""Means over folds and over protocols."""

import re
import statistics
from collections.abc import Sequence
from typing import Any

from lightning_app.reports.entries import Entry, Figures, caveats

FOLD = re.compile(r"(.+-\d+)-\d+")  # OULU-3-1 is the first fold of OULU-3
AVERAGED = {
    "liveness": ("auc", "hter", "apcer", "apcer_pooled", "bpcer", "acer", "eer", "min_hter"),
    "recognition": ("auc", "eer", "ave", "std", "std_population", "ser"),
}


def means_of(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """Mean rows for one task's entries, each with `name`, `count`, `mean` and, for folds, `std` (n - 1).

    There are none if a protocol repeats or the runs were judged differently: those are rivals, not parts.
    """
    distinct = {(entry.run.get("protocol"), entry.test_set) for entry in entries}
    if len(distinct) < len(entries) or len({tuple(caveats(entry.run)) for entry in entries}) != 1:
        return []
    task = entries[0].run["task"]
    if task == "liveness":
        return _liveness_means(entries)
    by_set: dict[str, list[Figures]] = {}  # RFW and BFW measure different things
    for entry in entries:
        by_set.setdefault(entry.test_set, []).append(entry.figures)
    return [_mean(f"Mean / {name}", rows, task) for name, rows in by_set.items() if len(rows) > 1]


def _liveness_means(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    families: dict[str, list[Figures]] = {}
    for entry in entries:
        fold = FOLD.fullmatch(entry.label)
        families.setdefault(fold[1] if fold else entry.label, []).append(entry.figures)
    means, protocols = [], []
    for name, folds in families.items():
        family = _mean(f"{name}, {len(folds)} folds", folds, "liveness")
        protocols.append(family["mean"])  # a protocol counts once, however many folds it has
        if len(folds) > 1:
            spread = {key: statistics.stdev(fold[key] for fold in folds) for key in family["mean"]}
            means.append(family | {"std": spread})
    return means + ([_mean("Mean", protocols, "liveness")] if len(protocols) > 1 else [])


def _mean(name: str, rows: Sequence[Figures], task: str) -> dict[str, Any]:
    known = [key for key in AVERAGED[task] if all(row.get(key) is not None for row in rows)]
    return {
        "name": name,
        "count": len(rows),
        "mean": {key: statistics.fmean(row[key] for row in rows) for key in known},
    }

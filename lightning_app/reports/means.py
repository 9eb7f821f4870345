"""Means over folds and over protocols."""

import statistics
from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict

from datamodules.protocols.named import family_of
from lightning_app.reports.entries import Entry, caveats
from lightning_app.tasks import Figures, Task


class Mean(TypedDict):
    name: str
    count: int
    mean: dict[str, float]
    std: NotRequired[dict[str, float]]  # over folds


def means(rows: Sequence[Figures], keys: Iterable[str]) -> dict[str, float]:
    """A figure that any row lacks is left out, since a mean of the others would look like the whole."""
    known = [key for key in keys if all(row.get(key) is not None for row in rows)]
    return {key: statistics.fmean(row[key] for row in rows) for key in known}


def deviations(rows: Sequence[Figures], keys: Iterable[str]) -> dict[str, float]:
    """Sample standard deviations (n - 1). One row has none."""
    return {key: statistics.stdev(row[key] for row in rows) for key in keys if len(rows) > 1}


def mean_rows(task: Task, entries: Sequence[Entry]) -> list[Mean]:
    """There are none if a protocol repeats or the runs were judged differently: those are rivals."""
    distinct = {(entry.run.protocol, entry.test_set) for entry in entries}
    if len(distinct) < len(entries) or len({tuple(caveats(entry.run)) for entry in entries}) != 1:
        return []
    keys = [metric.key for metric in task.metrics if metric.averaged]
    families: dict[tuple[str, str], list[Figures]] = {}
    for entry in entries:
        families.setdefault((family_of(entry.run.protocol), entry.test_set), []).append(entry.figures)
    rows: list[Mean] = []
    protocols: dict[str, list[Figures]] = {}  # each counts once, however many folds it has
    for (family, test_set), folds in families.items():
        mean = means(folds, keys)
        protocols.setdefault("Mean" if task.test_sets_are_alike else f"Mean / {test_set}", []).append(mean)
        if (count := len(folds)) > 1:
            rows.append(
                Mean(name=f"{family}, {count} folds", count=count, mean=mean, std=deviations(folds, mean))
            )
    overall = (Mean(name=name, count=len(own), mean=means(own, keys)) for name, own in protocols.items())
    return rows + [row for row in overall if row["count"] > 1]

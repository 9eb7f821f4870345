"""The figures that a study's table can show, and their means over seeds and folds."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypedDict

from lightning_app.errors import CommandError
from lightning_app.reports.means import deviations, means
from lightning_app.studies.definition import Study
from lightning_app.tasks import Figures, Metric, Task
from modules.metrics.comparison import mean_interval

COSTS = {"parameters": "Parameters (M)", "flops": "FLOPs (G)", "fps": "FPS"}


class Summary(TypedDict):
    mean: float
    std_seeds: float | None
    std_folds: float | None
    by_seed: dict[int, float]


class Difference(TypedDict):
    mean: float
    interval: list[float] | None
    seeds: int


def check_metrics(study: Study, task: Task) -> None:
    known = list(dict.fromkeys([*(metric.key for metric in task.metrics), *task.study_metrics]))
    quoted = [name for rows in study.paper.values() for row in rows.values() for name in row]
    if unknown := [name for name in [*study.metrics, *(set(quoted) - set(COSTS))] if name not in known]:
        raise CommandError(f"{study.name} asks for the metric {unknown[0]}. Choose from {', '.join(known)}.")


def shown_keys(study: Study, task: Task) -> list[str]:
    return list(dict.fromkeys([*(study.metrics or task.study_metrics), *task.published_metrics]))


def shown_metrics(study: Study, task: Task, present: Sequence[str]) -> list[Metric]:
    """`present` are the keys of `flat_figures` that the runs have."""
    metrics: list[Metric] = []
    for key in shown_keys(study, task):
        if key == "accuracy":
            metrics += family(present, "accuracy/", 2)
        elif key != "bias":
            metrics.append(task.metric(key))
    return metrics


def family(present: Sequence[str], prefix: str, digits: int) -> list[Metric]:
    return [Metric(key, key.removeprefix(prefix), digits=digits) for key in present if key.startswith(prefix)]


def flat_figures(task: Task, figures: Figures) -> dict[str, float | None]:
    """One test set's metrics, and `accuracy/GROUP` and `bias/GROUPING/FPR` where it has those."""
    flat = {metric.key: figures.get(metric.key) for metric in task.metrics}
    groups = figures.get("groups", {})
    flat |= {f"accuracy/{name}": group["accuracy"] for name, group in groups.items() if "accuracy" in group}
    for grouping, targets in figures.get("fpr", {}).items():
        flat |= {f"bias/{grouping}/{fpr}": (one or {}).get("bias") for fpr, one in targets.items()}
    return flat


def summarised(seeds: Mapping[int, Sequence[Figures]]) -> dict[str, Summary]:
    """From figures by seed and fold: each one's mean, and its deviation over seeds and over folds."""
    if not (runs := [run for folds in seeds.values() for run in folds]):
        return {}
    overall = means(runs, runs[0])
    by_seed = {seed: means(folds, overall) for seed, folds in seeds.items()}
    over_seeds = deviations(list(by_seed.values()), overall)
    over_folds = deviations([means(fold, overall) for fold in zip(*seeds.values(), strict=True)], overall)
    return {
        key: Summary(
            mean=mean,
            std_seeds=over_seeds.get(key),
            std_folds=over_folds.get(key),
            by_seed={seed: own[key] for seed, own in by_seed.items()},
        )
        for key, mean in overall.items()
    }


def paired_by_seed(first: Mapping[str, Summary], other: Mapping[str, Summary]) -> dict[str, Difference]:
    """`other` minus `first`, on the seeds that both have."""
    found = {}
    for key in (key for key in other if key in first):
        before, after = first[key]["by_seed"], other[key]["by_seed"]
        if changes := [after[seed] - before[seed] for seed in after if seed in before]:
            found[key] = Difference(mean=fmean(changes), interval=mean_interval(changes), seeds=len(changes))
    return found

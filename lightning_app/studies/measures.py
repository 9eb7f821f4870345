"""The figures that a study's table can show, and their means over seeds and folds."""

from collections.abc import Sequence
from typing import TypedDict

from lightning_app.errors import CommandError
from lightning_app.reports.means import deviations, means
from lightning_app.studies.definition import Study
from lightning_app.tasks import Figures, Task

COSTS = {"parameters": "Parameters (M)", "flops": "FLOPs (G)", "fps": "FPS"}


class Summary(TypedDict):
    mean: float
    std_seeds: float | None
    std_folds: float | None


def check_metrics(study: Study, task: Task) -> None:
    known = list(dict.fromkeys([*(metric.key for metric in task.metrics), *task.study_metrics]))
    quoted = [name for rows in study.paper.values() for row in rows.values() for name in row]
    if unknown := [name for name in [*study.metrics, *(set(quoted) - set(COSTS))] if name not in known]:
        raise CommandError(f"{study.name} asks for the metric {unknown[0]}. Choose from {', '.join(known)}.")


def flat_figures(task: Task, figures: Figures) -> dict[str, float | None]:
    """One test set's metrics, and `accuracy/GROUP` and `bias/GROUPING/FPR` where it has those."""
    flat = {metric.key: figures.get(metric.key) for metric in task.metrics}
    groups = figures.get("groups", {})
    flat |= {f"accuracy/{name}": group["accuracy"] for name, group in groups.items() if "accuracy" in group}
    for grouping, targets in figures.get("fpr", {}).items():
        flat |= {f"bias/{grouping}/{fpr}": (one or {}).get("bias") for fpr, one in targets.items()}
    return flat


def summarised(seeds: Sequence[Sequence[Figures]]) -> dict[str, Summary]:
    """From figures by seed and fold: each one's mean, and its deviation over seeds and over folds."""
    if not seeds:
        return {}
    overall = means([run for folds in seeds for run in folds], seeds[0][0])
    over_seeds = deviations([means(folds, overall) for folds in seeds], overall)
    over_folds = deviations([means(fold, overall) for fold in zip(*seeds, strict=True)], overall)
    return {
        key: Summary(mean=mean, std_seeds=over_seeds.get(key), std_folds=over_folds.get(key))
        for key, mean in overall.items()
    }

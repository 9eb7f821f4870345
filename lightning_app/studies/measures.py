"""The figures that a study's table can show, and their means over seeds and folds."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from lightning_app.errors import CommandError
from lightning_app.reports import pad_tables, verification_tables
from lightning_app.reports.entries import Figures
from lightning_app.studies.definition import Study

HEADINGS = {
    "liveness": pad_tables.HEADINGS,
    "recognition": verification_tables.HEADINGS | verification_tables.DISPARITIES,
}
COSTS = {"parameters": "Parameters (M)", "flops": "FLOPs (G)", "fps": "FPS"}
FAMILIES = {"liveness": (), "recognition": ("accuracy", "bias")}  # one figure per group, and per FPR
DEFAULTS = {"liveness": ["hter", "auc"], "recognition": ["accuracy", "ave", "std", "ser", "bias"]}
ALWAYS = {"liveness": ["eer", "min_hter"], "recognition": []}  # what published figures are closest to


def check_metrics(study: Study, task: str) -> None:
    known = [*HEADINGS[task], *FAMILIES[task]]
    quoted = [name for rows in study.paper.values() for row in rows.values() for name in row]
    if unknown := [name for name in [*study.metrics, *(set(quoted) - set(COSTS))] if name not in known]:
        raise CommandError(f"{study.name} asks for the metric {unknown[0]}. Choose from {', '.join(known)}.")


def shown_metrics(study: Study, task: str) -> list[str]:
    return list(dict.fromkeys([*(study.metrics or DEFAULTS[task]), *ALWAYS[task]]))


def flat_figures(task: str, figures: Figures) -> dict[str, float | None]:
    """One test set's figures, with `accuracy/GROUP` and `bias/GROUPING/FPR` for recognition."""
    flat = {name: figures.get(name) for name in HEADINGS[task]}
    if task == "recognition":
        flat |= {f"accuracy/{name}": group.get("accuracy") for name, group in figures["groups"].items()}
        for grouping, targets in figures["fpr"].items():
            flat |= {f"bias/{grouping}/{fpr}": (one or {}).get("bias") for fpr, one in targets.items()}
    return flat


def summarised(seeds: Sequence[Sequence[Mapping[str, float | None]]]) -> dict[str, dict[str, Any]]:
    """From figures by seed and fold: each one's mean, and its sample deviation over seeds and over folds.

    A figure that any run lacks is left out, since a mean of the others would look like the whole.
    """
    runs = [run for folds in seeds for run in folds]
    summary = {}
    for name in runs[0] if runs else ():
        if all(run.get(name) is not None for run in runs):
            values: list[list[Any]] = [[run[name] for run in folds] for folds in seeds]
            by_seed = [statistics.fmean(folds) for folds in values]
            by_fold = [statistics.fmean(fold) for fold in zip(*values, strict=True)]
            summary[name] = {
                "mean": statistics.fmean(by_seed),
                "std_seeds": statistics.stdev(by_seed) if len(by_seed) > 1 else None,
                "std_folds": statistics.stdev(by_fold) if len(by_fold) > 1 else None,
            }
    return summary

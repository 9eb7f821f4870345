"""One score table's figures with their intervals, and the gaps between its groups."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from datamodules.groupings import SMALLER_GROUPS
from datamodules.recognition.splits import UNKNOWN_GROUP
from lightning_app.inference.results import Outcome
from lightning_app.tasks import LIVENESS, Figures, Task
from modules.metrics.bootstrap import Bootstrap
from modules.metrics.curve import Curve
from modules.metrics.gaps import Gap, widest_gap
from modules.metrics.intervals import interval_figures
from modules.metrics.score_table import UNNAMED, pairs_by_group, shared_codes
from modules.metrics.thresholds import Threshold


def with_gaps(task: Task, table: pd.DataFrame, figures: Figures) -> dict[str, Any]:
    """`figures` of the checked table, with `intervals`, `gaps` and each group's number of `subjects`."""
    bootstrap = Bootstrap(table)
    estimates: Mapping[str, Any] = task.estimates(table, figures, bootstrap)
    extended = {**figures, **interval_figures(estimates, bootstrap), "by_subject": bootstrap.by_subject}
    if "group" not in table:
        return extended
    subjects = _subjects(table)
    groups = {name: own | {"subjects": subjects.get(name)} for name, own in figures["groups"].items()}
    gaps = {rate: _gap(estimates["groups"], rate) for rate in task.errors}
    return extended | {"groups": groups, "gaps": gaps}


def refused_rows(scores: pd.DataFrame) -> np.ndarray:
    """Flags the rows of an unchecked table that no threshold accepts, such as poor captures."""
    if "refused" not in scores:
        return np.zeros(len(scores), bool)
    return scores["refused"].isin([outcome.value for outcome in Outcome]).to_numpy()


def with_refusals(task: Task, table: pd.DataFrame, refused: np.ndarray, figures: Figures) -> dict[str, Any]:
    """`figures` with the number of `refused` rows, each group's too, and the errors `without_refused`."""
    extended = {**figures, "refused": int(refused.sum())}
    if not refused.any():
        return extended
    counts = {name: int(refused[rows].sum()) for name, rows in pairs_by_group(table)}
    if "group" in table:
        groups = figures["groups"].items()
        extended["groups"] = {name: group | {"refused": counts.get(name, 0)} for name, group in groups}
    rest = table.loc[~refused, ["label", "score"]]
    if "threshold" in figures and rest["label"].nunique() == 2:
        judged = task.measure(rest, threshold=Threshold(figures["threshold"], ""))
        extended["without_refused"] = {rate: judged[rate] for rate in task.errors}
    return extended


def group_curves(task: Task, table: pd.DataFrame, refused: np.ndarray, sign: int) -> dict[str, Curve]:
    """Those of a checked table's groups that have both classes, from the rows that a threshold decides.

    Often only live faces have a group. One without attacks of its own is set against all of them.
    """
    scores, positive = table[["label"]].assign(score=sign * table["score"]), table["label"].to_numpy()
    curves = {}
    for name, members in pairs_by_group(table):
        rows = members[~refused[members]]
        if task is LIVENESS and positive[members].all():
            rows = np.concatenate([rows, np.flatnonzero(~positive & ~refused)])
        if 0 < positive[rows].sum() < len(rows):
            curves[name] = Curve.of(scores.iloc[rows])
    return curves


def compared_groups(names: list[str]) -> list[str]:
    """Blank values are a group only where they have a lone rival, as in a column that says yes or nothing."""
    names = [name for name in names if name != SMALLER_GROUPS]
    named = [name for name in names if name not in (UNKNOWN_GROUP, UNNAMED)]
    return named if len(named) > 1 else names


def _gap(estimates: Mapping[str, Any], rate: str) -> Gap | None:
    names = compared_groups(list(estimates))
    return widest_gap({name: estimates[name][rate] for name in names if estimates[name][rate]})


def _subjects(table: pd.DataFrame) -> dict[str, int]:
    if "subject" not in table:
        return {}
    first, second, names = shared_codes(table, "subject", "subject_b" if "subject_b" in table else "subject")
    counts = {}
    for group, rows in pairs_by_group(table):
        seen = np.zeros(len(names), bool)
        seen[first[rows]] = seen[second[rows]] = True
        if count := int(seen[names != UNNAMED].sum()):
            counts[group] = count
    return counts

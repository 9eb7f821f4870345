"""Each group's false positive rate at the thresholds that give fixed rates overall, as BFW reports it."""

import math

import numpy as np
import pandas as pd

from modules.metrics import fairness
from modules.metrics.curve import percent
from modules.metrics.score_table import shared_codes
from modules.metrics.thresholds import highest_rejected, shortfall

GLOBAL_FPRS = {"1e-1": 10.0, "1e-2": 1.0, "1e-3": 0.1, "1e-4": 0.01}
TOO_FEW_GROUPS = "Fewer than two groups can be compared."


def fpr_by_grouping(table: pd.DataFrame, unsupported: dict[str, str]) -> dict[str, dict]:
    """BFW's table under both readings of which impostor pairs count."""
    impostor = ~table["label"].to_numpy()
    chosen = {"first_image": impostor}
    if "group_b" in table:
        first, second, _ = shared_codes(table, "group", "group_b")
        chosen["same_group"] = impostor & (first == second)
    score, group = table["score"].to_numpy(), table["group"].array
    return {
        grouping: _fpr_by_target(score[rows], group[rows], f"fpr.{grouping}", unsupported)
        for grouping, rows in zip(chosen, map(np.flatnonzero, chosen.values()), strict=True)
    }


def _fpr_by_target(
    scores: np.ndarray, group: pd.Categorical, path: str, unsupported: dict[str, str]
) -> dict[str, dict | None]:
    names = list(group.categories)
    totals = np.bincount(group.codes, minlength=len(names)).tolist()
    what = "impostor pairs" + (" within one group" if path.endswith("same_group") else "")
    results: dict[str, dict | None] = dict.fromkeys(GLOBAL_FPRS)
    for key, target in GLOBAL_FPRS.items():
        if reason := shortfall(len(scores), target, what):
            unsupported[f"{path}.{key}"] = reason
            continue
        threshold = math.nextafter(highest_rejected(scores, target), math.inf)
        errors = np.bincount(group.codes[scores >= threshold], minlength=len(names)).tolist()
        rates = dict(zip(names, map(percent, errors, totals), strict=True))
        known = [rate for rate in rates.values() if rate is not None]
        for name in (name for name, rate in rates.items() if rate is None):
            unsupported[f"{path}.{key}.groups.{name}"] = f"Group {name!r} has no {what}."
        if len(known) < 2:
            unsupported[f"{path}.{key}.bias"] = TOO_FEW_GROUPS
        results[key] = {
            "threshold": threshold,
            "overall": percent(sum(errors), len(scores)),
            "groups": rates,
            "false_matches": dict(zip(names, errors, strict=True)),
            "bias": fairness.fpr_bias(known, target) if len(known) > 1 else None,
        }
    return results

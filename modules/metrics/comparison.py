"""The differences between two systems' figures on the same samples, with paired intervals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from modules.metrics import fairness
from modules.metrics.bootstrap import Bootstrap
from modules.metrics.estimates import TAIL, Estimate, difference
from modules.metrics.intervals import Estimator

Figures = Mapping[str, Any]
# The figures that compare groups: what they are computed from, and how.
ACROSS_GROUPS: dict[str, tuple[tuple[str, ...], Callable[..., float | None]]] = {
    "std": (("accuracy",), lambda values: fairness.accuracy_spread(values)["std"]),
    "std_population": (("accuracy",), lambda values: fairness.accuracy_spread(values)["std_population"]),
    "ser": (("accuracy",), lambda values: fairness.accuracy_spread(values)["ser"]),
    "fdr": (("fmr", "fnmr"), fairness.fairness_discrepancy_rate),
    "inequity_rate": (("fmr", "fnmr"), fairness.inequity_rate),
    "garbe": (("fmr", "fnmr"), fairness.garbe),
}
MOST_UNDEFINED = 0.05  # the share of replicates in which a ratio may divide by zero


class System(NamedTuple):
    table: pd.DataFrame  # from `aligned`
    figures: Figures  # its metrics


def paired_differences(a: System, b: System, keys: Sequence[str], estimator: Estimator) -> dict[str, Any]:
    """`differences` has the figures' keys, each with `a`, `b`, `difference` (b - a) and its `interval`.

    `keys` are compared even if `estimator` gives them no interval.
    """
    bootstrap = Bootstrap(a.table)
    first, second = (
        dict.fromkeys(keys) | _with_spreads(estimator(table, figures, bootstrap), figures)
        for table, figures in (a, b)
    )
    return {
        "differences": _differences(a.figures, b.figures, first, second),
        "interval_method": bootstrap.method("paired 95% intervals"),
    }


def mean_interval(differences: Sequence[float]) -> list[float] | None:
    """Student's 95% interval, for the few paired values that seeds give."""
    if len(differences) < 2:
        return None
    margin = stdtrit(len(differences) - 1, 1 - TAIL) * np.std(differences, ddof=1) / len(differences) ** 0.5
    return [float(np.mean(differences) + side) for side in (-margin, margin)]


def _differences(a: Figures, b: Figures, first: Mapping, second: Mapping) -> dict[str, Any]:
    found = {}
    for key in (key for key in first if key in second):
        if isinstance(first[key], Mapping):
            found[key] = _differences(a[key], b[key], first[key], second[key])
        elif a.get(key) is not None and b.get(key) is not None:
            change = difference(first[key], second[key])
            interval = change.interval if change else None
            found[key] = {"a": a[key], "b": b[key], "difference": b[key] - a[key], "interval": interval}
    return found


def _with_spreads(estimates: Mapping[str, Any], figures: Figures) -> dict[str, Any]:
    extended = dict(estimates)
    for key, (inputs, measure) in ACROSS_GROUPS.items():
        if figures.get(key) is None:
            continue
        names = [name for name, group in figures["groups"].items() if None not in map(group.get, inputs)]
        parts = [[estimates["groups"][name][rate] for name in names] for rate in inputs]
        extended[key] = None
        if all(all(part) for part in parts):
            # (replicate, input, group)
            drawn = np.array([[group.replicates for group in part] for part in parts]).transpose(2, 0, 1)
            values = np.array(
                [measure(*row.tolist()) if np.isfinite(row).all() else None for row in drawn], float
            )
            if np.isnan(values).mean() <= MOST_UNDEFINED:
                extended[key] = Estimate.resampled(figures[key], values)
    return extended

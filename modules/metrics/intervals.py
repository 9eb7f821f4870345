"""Estimates and intervals for PAD and verification figures, under the same keys as the figures themselves."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from modules.metrics.bootstrap import Bootstrap
from modules.metrics.estimates import Estimate, Rates, mean_of, ranking_estimates, worst_of
from modules.metrics.fold_accuracy import fold_decisions
from modules.metrics.pad import oriented, score_sign
from modules.metrics.score_table import PAD, UNNAMED, VERIFICATION, checked, pairs_by_group, parts

Estimates = Mapping[str, "Estimate | Estimates | None"]
Estimator = Callable[[pd.DataFrame, Mapping[str, Any], Bootstrap], Estimates]


def pad_intervals(table: pd.DataFrame, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`intervals` and `interval_method`, to add to what `pad_metrics` gave for `table`."""
    bootstrap = Bootstrap(table := checked(table, PAD))
    return interval_figures(pad_estimates(table, metrics, bootstrap), bootstrap)


def verification_intervals(table: pd.DataFrame, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """`intervals` and `interval_method`, to add to what `verification_metrics` gave for `table`."""
    bootstrap = Bootstrap(table := checked(table, VERIFICATION))
    return interval_figures(verification_estimates(table, metrics, bootstrap), bootstrap)


def interval_figures(estimates: Estimates, bootstrap: Bootstrap) -> dict[str, Any]:
    return {"intervals": _intervals(estimates), "interval_method": bootstrap.method("95% intervals")}


def pad_estimates(table: pd.DataFrame, metrics: Mapping[str, Any], bootstrap: Bootstrap) -> Estimates:
    table = oriented(table, metrics["higher_is"])
    threshold = score_sign(metrics["higher_is"]) * metrics.get("threshold", metrics["eer_threshold"])
    live = table["label"].to_numpy()
    strata: dict[tuple[str, str | None], np.ndarray] = {}  # by group and attack type; None is live
    for group, rows in parts(table, "group", default=UNNAMED):
        strata[group, None] = rows[live[rows]]
        attacks = rows[~live[rows]]
        strata |= {(group, name): attacks[at] for name, at in parts(table.iloc[attacks], "attack", "attack")}
    errors = Rates(strata, (table["score"].to_numpy() >= threshold) != live, bootstrap)

    ranking = {key: metrics[key] for key in ("auc", "eer", "min_hter")}
    estimates: dict[str, Any] = ranking_estimates(table, ranking, bootstrap)
    if "threshold" in metrics:
        estimates |= _pad_errors(errors, list(strata), metrics)
    if "groups" in metrics:
        estimates["groups"] = {
            name: _pad_errors(errors, [key for key in strata if key[0] == name], figures)
            for name, figures in metrics["groups"].items()
        }
    return estimates


def verification_estimates(
    table: pd.DataFrame, metrics: Mapping[str, Any], bootstrap: Bootstrap
) -> Estimates:
    """`table` is checked."""
    genuine, rows_of = table["label"].to_numpy(), dict(pairs_by_group(table))
    strata: dict[tuple[str | None, str], np.ndarray] = {}  # by group and rate; None is across groups
    across = np.ones(len(table), bool)
    for group, rows in rows_of.items():
        strata |= {(group, "fmr"): rows[~genuine[rows]], (group, "fnmr"): rows[genuine[rows]]}
        across[rows] = False
    strata[None, "fmr"] = np.flatnonzero(across)
    errors = Rates(strata, (table["score"].to_numpy() >= metrics["threshold"]) != genuine, bootstrap)
    correct = np.zeros(len(table), bool)
    for decided in fold_decisions(table, rows_of).values():
        if not isinstance(decided, str):
            correct[decided.rows] = decided.correct
    hits = Rates(strata, correct, bootstrap)

    rates, ranking = ("fmr", "fnmr"), {key: metrics[key] for key in ("auc", "eer")}
    estimates: dict[str, Any] = ranking_estimates(table, ranking, bootstrap)
    estimates |= {rate: errors.within(key for key in strata if key[1] == rate) for rate in rates}
    estimates["groups"], accuracies = {}, []
    for name, figures in metrics["groups"].items():
        estimates["groups"][name] = own = {rate: errors.within([(name, rate)]) for rate in rates}
        if figures["accuracy"] is not None:
            own["accuracy"] = mean_of([hits.within([(name, rate)]) for rate in rates])
            accuracies.append(own["accuracy"])
    if accuracies:
        estimates["ave"] = mean_of(accuracies)
    return estimates


def _pad_errors(errors: Rates, keys: list, figures: Mapping[str, Any]) -> Estimates:
    by_attack = {
        name: errors.within(key for key in keys if key[1] == name) for name in figures["apcer_by_attack"]
    }
    worst = worst_of(list(by_attack.values()))
    pooled = errors.within(key for key in keys if key[1] is not None)
    bpcer = errors.within(key for key in keys if key[1] is None)
    return {
        "hter": mean_of([pooled, bpcer]),
        "apcer": worst,
        "apcer_pooled": pooled,
        "bpcer": bpcer,
        "acer": mean_of([worst, bpcer]),
        "apcer_by_attack": by_attack,
    }


def _intervals(node: Estimate | Estimates | None) -> Any:
    if isinstance(node, Mapping):
        return {key: _intervals(child) for key, child in node.items()}
    if node is None:
        return None
    low, high = node.interval
    return [low, high] if high - low > 1e-9 else None  # [x, x] would claim certainty

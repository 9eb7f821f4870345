"""Face verification and fairness metrics. docs/metrics.md defines them.

A figure that the pairs cannot support is None, and `unsupported` gives the reason under the figure's path.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from modules.errors import ScoreError
from modules.metrics import fairness
from modules.metrics.curve import Curve, percent
from modules.metrics.fold_accuracy import are_cosines, fold_decisions
from modules.metrics.score_table import VERIFICATION, checked, parts, shared_codes
from modules.metrics.thresholds import Threshold, highest_rejected, shortfall, threshold_for_target

GLOBAL_FPRS = {"1e-1": 10.0, "1e-2": 1.0, "1e-3": 0.1, "1e-4": 0.01}
SHARED_FMRS = (0.1, 1.0, 10.0)  # the shared threshold takes the first that the pairs can support
WRONG_WAY_CURE = "A higher score must mean the same person: negate distances, and check the labels."
TOO_FEW_GROUPS = "Fewer than two groups can be compared."


def dev_metrics(table: pd.DataFrame) -> dict[str, float]:
    curve = Curve.of(checked(table, VERIFICATION, "The dev set"))
    return {"auc": curve.auc, "eer": curve.eer}


def verification_metrics(
    table: pd.DataFrame,
    dev: pd.DataFrame | None = None,
    *,
    threshold: Threshold | None = None,
    fmr: float | None = None,
) -> dict[str, Any]:
    """Every figure for one set of pairs. A pair belongs to its first image's group.

    The shared threshold is `threshold`, or else is set for `fmr` percent on `dev`, or else on `table` itself.
    """
    table = checked(
        table.drop(columns=["subject", "subject_b"], errors="ignore"), VERIFICATION, "The test set"
    )
    curve = Curve.of(table)
    warnings = curve.wrong_way("test", WRONG_WAY_CURE)
    if dev is not None:
        dev = checked(dev, VERIFICATION, "The dev set")
        warnings += Curve.of(dev).wrong_way("dev", WRONG_WAY_CURE)
    if not are_cosines(table):
        warnings.append(
            "The scores are not cosines, so accuracy searches their quantiles for its thresholds."
        )
    threshold = threshold or _shared_threshold(table if dev is None else dev, fmr, on_dev=dev is not None)

    genuine, matched = table["label"].to_numpy(), table["score"].to_numpy() >= threshold.value
    groups = {name: _errors(genuine[rows], matched[rows]) for name, rows in parts(table, "group")}
    unsupported: dict[str, str] = {}
    for name, decisions in fold_decisions(table).items():
        groups[name]["accuracy"] = None if isinstance(decisions, str) else decisions.accuracy
        if isinstance(decisions, str):
            unsupported |= {
                f"groups.{name}.{key}": decisions for key, value in groups[name].items() if value is None
            }
    if left_out := [repr(name) for name, group in groups.items() if group["accuracy"] is None]:
        warnings.append(f"Figures across groups leave out those with missing values: {', '.join(left_out)}.")
    return {
        "auc": curve.auc,
        "eer": curve.eer,
        **_accuracy_spread(groups, unsupported),
        "threshold": threshold.value,
        "threshold_source": threshold.source,
        **_errors(genuine, matched),
        **_disparity(groups, unsupported),
        "groups": groups,
        "fpr": _fpr_by_grouping(table, unsupported) if "group" in table else {},
        "unsupported": unsupported,
        "warnings": warnings,
    }


def _shared_threshold(table: pd.DataFrame, fmr: float | None, on_dev: bool) -> Threshold:
    where = "the dev pairs" if on_dev else "these test pairs (target-tuned)"
    impostors = int((~table["label"]).sum())
    if fmr is None:
        fmr = next((target for target in SHARED_FMRS if not shortfall(impostors, target, "pairs")), None)
    if fmr is None:
        curve = Curve.of(table)
        source = (
            f"The EER threshold of {where}, whose {impostors} impostor pairs are too few for a target FMR."
        )
        return Threshold(curve.threshold(curve.eer_cut), source)
    try:
        value = threshold_for_target(table[["label", "score"]], "fmr", fmr).value
    except ScoreError as error:
        raise ScoreError(
            f"No threshold can be set on the {'dev' if on_dev else 'test'} pairs. {error}"
        ) from error
    return Threshold(value, f"Set for FMR {fmr:g}% on {where}, all groups together.")


def _errors(genuine: np.ndarray, matched: np.ndarray) -> dict[str, Any]:
    genuines = int(genuine.sum())
    impostors = len(genuine) - genuines
    false_matches, false_non_matches = int((matched & ~genuine).sum()), int((genuine & ~matched).sum())
    return {
        "genuine": genuines,
        "impostors": impostors,
        "fmr": percent(false_matches, impostors),
        "fnmr": percent(false_non_matches, genuines),
        "errors": {"false_matches": false_matches, "false_non_matches": false_non_matches},
    }


def _accuracy_spread(groups: dict[str, dict], unsupported: dict[str, str]) -> dict[str, float | None]:
    accuracies = [group["accuracy"] for group in groups.values() if group["accuracy"] is not None]
    figures: dict[str, float | None] = dict.fromkeys(("ave", "std", "std_population", "ser"))
    reason = TOO_FEW_GROUPS if accuracies else "No group has an accuracy."
    if accuracies:
        figures["ave"] = float(np.mean(accuracies))
    if len(accuracies) > 1:
        figures |= fairness.accuracy_spread(accuracies)
        reason = "SER divides by the best group's error, which is zero."
    unsupported |= {key: reason for key, value in figures.items() if value is None}
    return figures


def _disparity(groups: dict[str, dict], unsupported: dict[str, str]) -> dict[str, float | None]:
    compared = [group for group in groups.values() if group["genuine"] and group["impostors"]]
    if len(compared) < 2:
        unsupported |= dict.fromkeys(("fdr", "inequity_rate", "garbe"), TOO_FEW_GROUPS)
        return dict.fromkeys(("fdr", "inequity_rate", "garbe"))
    fmr, fnmr = ([group[rate] for group in compared] for rate in ("fmr", "fnmr"))
    inequity, garbe = fairness.inequity_rate(fmr, fnmr), fairness.garbe(fmr, fnmr)
    if inequity is None:
        unsupported["inequity_rate"] = (
            "The inequity rate divides by the lowest FMR and FNMR, and one is zero."
        )
    if garbe is None:
        unsupported["garbe"] = "GARBE divides by the mean FMR and FNMR, and one is zero."
    return {"fdr": fairness.fairness_discrepancy_rate(fmr, fnmr), "inequity_rate": inequity, "garbe": garbe}


def _fpr_by_grouping(table: pd.DataFrame, unsupported: dict[str, str]) -> dict[str, dict]:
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

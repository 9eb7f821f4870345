"""Face verification and fairness metrics. docs/metrics.md defines them.

A figure that the pairs cannot support is None, and `unsupported` gives the reason under the figure's path.
"""

from typing import Any

import numpy as np
import pandas as pd

from modules.errors import ScoreError
from modules.metrics import fairness
from modules.metrics.curve import Curve, percent
from modules.metrics.detection import COUNTS, counts_by_group, detection_figures
from modules.metrics.fold_accuracy import FoldDecisions, fold_decisions, grid_accuracy
from modules.metrics.group_fpr import TOO_FEW_GROUPS, fpr_by_grouping
from modules.metrics.score_table import VERIFICATION, checked, pairs_by_group
from modules.metrics.thresholds import Threshold, shortfall, threshold_for_target

SHARED_FMRS = (0.1, 1.0, 10.0)  # the shared threshold takes the first that the pairs can support
WRONG_WAY_CURE = "A higher score must mean the same person: negate distances, and check the labels."
WITHOUT_SUBJECTS = VERIFICATION._replace(optional=("group", "group_b", "fold"))  # only intervals need them


def dev_metrics(table: pd.DataFrame) -> dict[str, float]:
    curve = Curve.of(checked(table, WITHOUT_SUBJECTS, "The dev set"))
    return {"auc": curve.auc, "eer": curve.eer}


def verification_metrics(
    table: pd.DataFrame,
    dev: pd.DataFrame | None = None,
    *,
    threshold: Threshold | None = None,
    fmr: float | None = None,
    detection: pd.DataFrame | None = None,
) -> dict[str, Any]:
    """Every figure for one set of pairs. A group's figures rest on the pairs within it.

    The shared threshold is `threshold`, or else is set for `fmr` percent on `dev`, or else on `table` itself.
    `detection` counts the images that have no face, as modules/metrics/detection.py describes.
    """
    table = checked(table, WITHOUT_SUBJECTS, "The test set")
    curve = Curve.of(table)
    warnings = curve.wrong_way("test", WRONG_WAY_CURE)
    if dev is not None:
        dev = checked(dev, WITHOUT_SUBJECTS, "The dev set")
        warnings += Curve.of(dev).wrong_way("dev", WRONG_WAY_CURE)
    target = None
    if threshold is None:
        threshold, target = _shared_threshold(table if dev is None else dev, fmr, on_dev=dev is not None)
    unsupported = {"threshold_fmr": "The threshold was not set for a target FMR."} if target is None else {}

    matched = table["score"].to_numpy() >= threshold.value
    overall = _errors(table["label"].to_numpy(), matched)
    if detection is not None:
        overall |= detection_figures(detection[COUNTS].sum(), overall, "fnmr")
    groups = _groups(table, matched, detection, unsupported)
    if left_out := [repr(name) for name, group in groups.items() if group["accuracy"] is None]:
        warnings.append(f"Figures across groups leave out those with missing values: {', '.join(left_out)}.")
    return {
        "auc": curve.auc,
        "eer": curve.eer,
        **_accuracy_spread(groups, unsupported),
        "threshold": threshold.value,
        "threshold_source": threshold.source,
        "threshold_fmr": target,
        **overall,
        **_disparity(groups, unsupported),
        "groups": groups,
        "fpr": fpr_by_grouping(table, unsupported) if "group" in table else {},
        "unsupported": unsupported,
        "warnings": warnings,
    }


def _shared_threshold(table: pd.DataFrame, fmr: float | None, on_dev: bool) -> tuple[Threshold, float | None]:
    """With the FMR that it is set for, if any."""
    where = "the dev pairs" if on_dev else "these test pairs (target-tuned)"
    impostors = int((~table["label"]).sum())
    if fmr is None:
        fmr = next((target for target in SHARED_FMRS if not shortfall(impostors, target, "pairs")), None)
    if fmr is None:
        curve = Curve.of(table)
        source = (
            f"The EER threshold of {where}, whose {impostors} impostor pairs are too few for a target FMR."
        )
        return Threshold(curve.threshold(curve.eer_cut), source), None
    try:
        value = threshold_for_target(table[["label", "score"]], "fmr", fmr).value
    except ScoreError as error:
        raise ScoreError(
            f"No threshold can be set on the {'dev' if on_dev else 'test'} pairs. {error}"
        ) from error
    return Threshold(value, f"Set for FMR {fmr:g}% on {where}, all groups together."), fmr


def _groups(
    table: pd.DataFrame, matched: np.ndarray, detection: pd.DataFrame | None, unsupported: dict[str, str]
) -> dict[str, dict]:
    genuine, rows_of = table["label"].to_numpy(), dict(pairs_by_group(table))
    decisions = fold_decisions(table, rows_of)
    counts = {} if detection is None else counts_by_group(detection)
    if detection is not None and "group" not in table:
        counts = dict.fromkeys(rows_of, detection[COUNTS].sum())
    groups = {}
    for name in sorted({*rows_of, *counts}):  # a group may have no face at all
        rows = rows_of.get(name, np.arange(0))
        groups[name] = group = _errors(genuine[rows], matched[rows]) | {"accuracy": None}
        if name in counts:
            group |= detection_figures(counts[name], group, "fnmr")
        decided = decisions.get(name, f"Group {name!r} has no pairs with a score.")
        if isinstance(decided, FoldDecisions):
            group["accuracy"] = decided.accuracy
            if (published := grid_accuracy(table, decided)) is not None:
                group["grid_accuracy"] = published
        else:
            unsupported |= {f"groups.{name}.{key}": decided for key, value in group.items() if value is None}
    return groups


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

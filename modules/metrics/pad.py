"""Presentation attack detection metrics, in percent. docs/metrics.md defines them."""

import math
from typing import Any, Literal

import numpy as np
import pandas as pd

from modules.metrics.curve import Curve, percent
from modules.metrics.detection import COUNTS, counts_by_group, detection_figures
from modules.metrics.score_table import PAD, UNNAMED, checked, parts
from modules.metrics.thresholds import Threshold

Direction = Literal["live", "attack"]
SATURATION = 2.0**-53  # stands in for a probability's distance from 0 or 1 when it has rounded to either


def dev_metrics(table: pd.DataFrame) -> dict[str, float]:
    """What picks a checkpoint, from live probabilities."""
    table = checked(table, PAD, "The dev set")
    curve = Curve.of(table)
    likelihood = np.where(table["label"], table["score"], 1 - table["score"])
    log_loss = float(-np.log(likelihood.clip(SATURATION, 1)).mean())
    return {"auc": curve.auc, "eer": curve.eer, "log_loss": log_loss}


def pad_metrics(
    test: pd.DataFrame,
    dev: pd.DataFrame | None = None,
    *,
    threshold: Threshold | None = None,
    higher_is: Direction = "live",
    detection: pd.DataFrame | None = None,
    anchor: float = 0,
) -> dict[str, Any]:
    """Threshold-free figures, and the errors at `threshold` or else at the one that `dev` gives.

    Thresholds, given and returned, are on the tables' own scale. `detection` counts the samples that have no
    face, as modules/metrics/detection.py describes. `anchor` is for live probabilities: see `_anchored`.
    """
    sign = score_sign(higher_is)
    test = oriented(test, higher_is, "The test set")
    curve = Curve.of(test)
    cure = (
        f"If a higher score means {'attack' if sign > 0 else 'live'}, say so with `evaluate pad --higher_is`."
    )
    result: dict[str, Any] = {
        "live": int(curve.positives),
        "attacks": int(curve.negatives),
        "higher_is": higher_is,
        "auc": curve.auc,
        "eer": curve.eer,
        "eer_threshold": sign * curve.threshold(curve.eer_cut),
        "min_hter": curve.min_hter,
    }
    warnings = curve.wrong_way("test", cure)
    if threshold is None and dev is not None:
        dev = oriented(dev, higher_is, "The dev set")
        dev_curve = Curve.of(dev)
        threshold = _dev_threshold(dev_curve, sign)
        if anchor:
            threshold = _anchored(threshold, dev, anchor)
        result["dev_eer"] = dev_curve.eer
        warnings += dev_curve.wrong_way("dev", cure)
        if np.array_equal(dev["score"], test["score"]):
            warnings.append("The dev scores are the test scores, so every figure is target-tuned.")
    if threshold is not None:
        result |= {"threshold": threshold.value, "threshold_source": threshold.source}
        result |= _errors_at(test, sign * threshold.value)
    counts = {} if detection is None else counts_by_group(detection)
    if detection is not None:
        result |= detection_figures(detection[COUNTS].sum(), result, "bpcer")
    if "group" in test or len(counts) > 1:
        shared = sign * result.get("threshold", result["eer_threshold"])
        rows_of = dict(parts(test, "group", default=UNNAMED))
        names = sorted({*rows_of, *counts})  # a group may have no face at all
        result["groups"] = groups = {name: _group(test.iloc[rows_of.get(name, [])], shared) for name in names}
        for name in counts:
            groups[name] |= detection_figures(counts[name], groups[name], "bpcer")
        warnings += [
            f"Group {name!r} has no {'attacks' if group['live'] else 'live samples'} with a score, "
            "so it lacks rates."
            for name, group in groups.items()
            if group["auc"] is None
        ]
    return result | {"warnings": warnings}


def score_sign(higher_is: Direction) -> int:
    return 1 if higher_is == "live" else -1


def oriented(table: pd.DataFrame, higher_is: Direction, name: str = "The score table") -> pd.DataFrame:
    """The checked table, on a scale where higher is live."""
    table = checked(table, PAD, name)
    return table.assign(score=score_sign(higher_is) * table["score"])


def _dev_threshold(curve: Curve, sign: int) -> Threshold:
    cut = curve.eer_cut
    middle = sign * curve.threshold(cut)
    if curve.eer > 0:
        return Threshold(middle, "The dev set's EER threshold.")
    source = (
        "The dev set separates perfectly, so the threshold is the midpoint of the gap between its classes"
    )
    if np.all(np.abs(sign * curve.scores - 0.5) <= 0.5):
        low, high = np.sort(sign * curve.scores[cut - 1 : cut + 1])
        # The geometric mean of the two odds, written so that nothing overflows.
        live = math.sqrt(low or SATURATION) * math.sqrt(high)
        attack = math.sqrt(1 - low) * math.sqrt(1 - high or SATURATION)
        if low < (value := live / (live + attack)) < high:
            return Threshold(value, f"{source}, in log-odds.")
    return Threshold(middle, f"{source}.")


def _anchored(threshold: Threshold, dev: pd.DataFrame, anchor: float) -> Threshold:
    """The weighted mean, in log-odds, of the dev threshold and 0.5, which counts as `anchor` subjects.

    Scores shift with the person and the camera, so many frames of one live subject are one piece of evidence.
    """
    subjects = len(dev[dev["label"]].filter(["label", "dataset", "subject"]).drop_duplicates())
    share = subjects / (subjects + anchor)
    value = min(max(threshold.value, SATURATION), 1 - SATURATION)
    odds = (value / (1 - value)) ** share
    people = "1 live subject" if subjects == 1 else f"{subjects} live subjects"
    weights = f"That is {value:.3g}; resting on {people}, it counts for {share:.0%}, and 0.5 for the rest."
    return Threshold(odds / (1 + odds), f"{threshold.source} {weights}")


def _errors_at(table: pd.DataFrame, threshold: float) -> dict[str, Any]:
    live, accepted = table["label"].to_numpy(), table["score"].to_numpy() >= threshold
    by_attack = {
        name: {"accepted": int((accepted[rows] & ~live[rows]).sum()), "attacks": attacks}
        for name, rows in parts(table, "attack", default="attack")
        if (attacks := int((~live[rows]).sum()))
    }
    live_rejected, attacks_accepted = int((live & ~accepted).sum()), int((accepted & ~live).sum())
    apcer_by_attack = {name: 100 * count["accepted"] / count["attacks"] for name, count in by_attack.items()}
    apcer = max(apcer_by_attack.values(), default=None)
    pooled, bpcer = percent(attacks_accepted, int((~live).sum())), percent(live_rejected, int(live.sum()))
    return {
        "hter": _halfway(pooled, bpcer),
        "apcer": apcer,
        "apcer_pooled": pooled,
        "bpcer": bpcer,
        "acer": _halfway(apcer, bpcer),
        "apcer_by_attack": apcer_by_attack,
        "errors": {
            "live_rejected": live_rejected,
            "attacks_accepted": attacks_accepted,
            "by_attack": by_attack,
        },
    }


def _group(table: pd.DataFrame, threshold: float) -> dict[str, Any]:
    live = int(table["label"].sum())
    curve = Curve.of(table) if 0 < live < len(table) else None
    return {
        "live": live,
        "attacks": len(table) - live,
        "auc": curve.auc if curve else None,
        "eer": curve.eer if curve else None,
    } | _errors_at(table, threshold)


def _halfway(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else (first + second) / 2

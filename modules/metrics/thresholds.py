"""Choosing a threshold for a target error rate."""

import math
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from modules.errors import ScoreError
from modules.metrics.curve import threshold_between
from modules.metrics.score_table import PAD, VERIFICATION, checked, pairs_by_group, parts

# The rule of three: with fewer than 3 / rate trials, even no error at all does not show the rate at 95%.
EXPECTED_ERRORS = 3
ROUNDING = 1e-9


class Threshold(NamedTuple):
    value: float
    source: str  # a sentence for the reader of the results


def shortfall(trials: int, target: float, what: str) -> str | None:
    """Why `trials` cannot support a target in percent, or None if they can."""
    needed = 100 * EXPECTED_ERRORS / target - ROUNDING
    if trials >= needed:
        return None
    return f"A rate of {target:g}% needs at least {np.ceil(needed):,.0f} {what}, and there are {trials:,}."


def highest_rejected(negatives: np.ndarray, target: float) -> float:
    """The score that a threshold must exceed to accept at most `target` percent of `negatives`."""
    allowed = min(math.floor(len(negatives) * target / 100 + ROUNDING), len(negatives) - 1)
    rank = len(negatives) - 1 - allowed
    return float(np.partition(negatives, rank)[rank])


def threshold_for_target(
    table: pd.DataFrame, rate: Literal["apcer", "bpcer", "fmr"], target: float, worst_group: bool = False
) -> Threshold:
    """The threshold that keeps `rate` at or below `target` percent with the fewest errors of the other kind.

    Of those that do, it has the fewest errors of its own kind too: a target is a limit, not a quota. APCER is
    met by every attack type, and with `worst_group` by every group. The threshold lies midway between two
    scores, so rounding in another runtime does not move a sample across it.
    """
    if not 0 < target < 100:
        raise ScoreError(
            f"The target {rate.upper()} is in percent and must lie between 0 and 100, not {target:g}."
        )
    table = checked(table, VERIFICATION if rate == "fmr" else PAD)
    if worst_group and "group" not in table:
        raise ScoreError("These samples have no groups, so there is no worst group. Use data with groups.")
    sign = -1 if rate == "bpcer" else 1  # rejecting a live face is accepting it on the mirrored scale
    bounds = []
    for what, scores in _trials(table, rate, worst_group).items():
        if reason := shortfall(len(scores), target, what):
            raise ScoreError(f"{reason} Use more data or a higher target {rate.upper()}.")
        bounds.append(highest_rejected(sign * scores, target))
    scores = sign * table["score"].to_numpy()
    other_class = table["label"].to_numpy() != (rate == "bpcer")
    high = scores.compress(other_class & (scores > max(bounds))).min(initial=np.inf)
    low = scores.compress(scores < high).max()
    value = threshold_between(*sorted([sign * low, sign * high]))
    scope = " in every group" if worst_group else ""
    return Threshold(value, f"Set for {rate.upper()} at most {target:g}%{scope}.")


def _trials(table: pd.DataFrame, rate: str, by_group: bool) -> dict[str, np.ndarray]:
    """The scores of each set of rows that must meet the target, under its description."""
    noun = {"apcer": "attacks", "bpcer": "live samples", "fmr": "impostor pairs"}[rate]
    trials = {}
    for group, rows in pairs_by_group(table) if by_group else [("", slice(None))]:
        members = table.filter(["label", "score", "attack"]).iloc[rows]
        members = members[members["label"] == (rate == "bpcer")]
        where = f" in group {group!r}" if by_group else ""
        if rate == "apcer" and "attack" in table and len(members):
            for attack, of_type in parts(members, "attack"):
                trials[f"{noun} of type {attack!r}{where}"] = members["score"].to_numpy()[of_type]
        else:
            trials[noun + where] = members["score"].to_numpy()
    return trials

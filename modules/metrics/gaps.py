"""How far apart groups' error rates lie, and whether chance could explain it. All in percent."""

import math
from collections.abc import Mapping
from itertools import permutations
from typing import TypedDict

from scipy.special import ndtri

from modules.metrics.estimates import TAIL, Estimate, difference


class Gap(TypedDict):
    higher: str
    lower: str
    difference: float
    interval: list[float]
    clear: bool  # the interval excludes zero


def widest_gap(groups: Mapping[str, Estimate]) -> Gap | None:
    """The widest of the clear gaps between two groups, or else the widest. None without two groups.

    Picking among many pairs would find a gap by chance, so the intervals hold for all pairs at once.
    """
    pairs = math.comb(len(groups), 2)
    if not pairs:
        return None
    widening = float(ndtri(TAIL / pairs) / ndtri(TAIL))  # Bonferroni's
    gaps = (_gap(*pair, groups, widening) for pair in permutations(groups, 2))
    return max(gaps, key=lambda gap: (gap["clear"], gap["difference"]))


def _gap(higher: str, lower: str, groups: Mapping[str, Estimate], widening: float) -> Gap:
    first, second = groups[higher], groups[lower]
    resampled = difference(second, first)
    assert resampled
    value, (low, high) = resampled.value, resampled.interval
    # A group without errors resamples to certainty, so the rates' own margins count too (Newcombe).
    (first_low, first_high), (second_low, second_high) = first.interval, second.interval
    below = max(value - low, math.hypot(first.value - first_low, second_high - second.value))
    above = max(high - value, math.hypot(first_high - first.value, second.value - second_low))
    interval = [max(-100.0, value - widening * below), min(100.0, value + widening * above)]
    return Gap(higher=higher, lower=lower, difference=value, interval=interval, clear=interval[0] > 0)

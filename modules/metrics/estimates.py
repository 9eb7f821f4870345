"""A figure with its bootstrap replicates, and the 95% intervals that follow from them. All in percent."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from modules.metrics.bootstrap import Bootstrap
from modules.metrics.curve import Curve

TAIL = 0.025
# Scores are pooled between these quantiles of each class. They crowd in the tails, for low rates.
QUANTILES = 1 / (1 + np.exp(np.linspace(12, -12, 4096)))


class Estimate(NamedTuple):
    """Where too few subjects support a figure, None stands in for this."""

    value: float
    replicates: np.ndarray  # NaN where a replicate drew none of the rows
    low: float  # the interval spans at least these two, which hold `value`
    high: float
    exact: bool = False  # they are the whole interval

    @classmethod
    def resampled(cls, value: float, replicates: np.ndarray) -> Self:
        """For a figure that has no bounds but its replicates'."""
        return cls(value, replicates, value, value)

    @property
    def interval(self) -> list[float]:
        known = self.replicates[np.isfinite(self.replicates)]
        if self.exact or not len(known):
            return [self.low, self.high]
        low, high = np.quantile(known, [TAIL, 1 - TAIL]).tolist()
        return [min(low, self.low), max(high, self.high)]


def mean_of(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """The parts' margins add as independent errors do. The replicates show if they vary together."""
    if not (known := _all_known(estimates)):
        return None
    values, replicates, lows, highs, exact = map(np.array, zip(*known, strict=True))
    value = float(values.mean())
    low = max(0.0, value - float(np.linalg.norm(values - lows)) / len(known))
    high = min(100.0, value + float(np.linalg.norm(highs - values)) / len(known))
    return Estimate(value, replicates.mean(axis=0), low, high, all(exact))


def worst_of(estimates: Sequence[Estimate | None]) -> Estimate | None:
    if not (known := _all_known(estimates)):
        return None
    values, replicates, lows, highs, exact = zip(*known, strict=True)
    return Estimate(max(values), np.fmax.reduce(replicates), max(lows), max(highs), all(exact))


def difference(first: Estimate | None, second: Estimate | None) -> Estimate | None:
    """`second` minus `first`. Both must come from one `Bootstrap`."""
    if first is None or second is None:
        return None
    return Estimate.resampled(second.value - first.value, second.replicates - first.replicates)


class Rates:
    """How often an event happens within any union of disjoint strata of a table's rows."""

    def __init__(self, strata: Mapping, event: np.ndarray, bootstrap: Bootstrap) -> None:
        self._strata, self._event, self._bootstrap = strata, event, bootstrap
        stratum = np.full(len(event), len(strata))  # the last takes the rows of no stratum
        for position, rows in enumerate(strata.values()):
            stratum[rows] = position
        tallies = bootstrap.tally(2 * stratum + event, 2 * len(strata) + 2).reshape(len(strata) + 1, 2, -1)
        self._tallies = dict(zip(strata, tallies, strict=False))

    def within(self, keys: Iterable[Hashable]) -> Estimate | None:
        """No bound falls when an event is added."""
        keys = [key for key in keys if key in self._strata]
        if not keys or not self._bootstrap.suffice(rows := np.concatenate([self._strata[k] for k in keys])):
            return None
        without, with_event = np.sum([self._tallies[key] for key in keys], axis=0)
        with np.errstate(invalid="ignore"):
            replicates = 100 * with_event / (with_event + without)
        events = int(self._event[rows].sum())
        rate, (low, high) = 100 * events / len(rows), _binomial_bounds(events, len(rows))
        if not self._bootstrap.by_subject:
            return Estimate(rate, replicates, low, high, exact=True)
        # Resampling cannot show a kind of person that the sample lacks. This share could have been missed.
        _, unseen = _binomial_bounds(0, self._bootstrap.trials(rows))
        return Estimate(rate, replicates, min(low, 100 - unseen), max(high, unseen))


def ranking_estimates(
    table: pd.DataFrame, values: Mapping[str, float], bootstrap: Bootstrap
) -> dict[str, Estimate | None]:
    """`values` holds figures of the checked table's `Curve`, by their names there."""
    score, label = table["score"].to_numpy(), table["label"].to_numpy()
    if not all(bootstrap.suffice(np.flatnonzero(side)) for side in (label, ~label)):
        return dict.fromkeys(values)
    classes = [np.sort(score[side]) for side in (label, ~label)]
    edges = np.union1d(*(side[np.rint(QUANTILES * (len(side) - 1)).astype(int)] for side in classes))
    edges = np.union1d(edges, [score.min()])
    tallies = bootstrap.tally(2 * (edges.searchsorted(score, side="right") - 1) + label, 2 * len(edges))
    replicates = np.full((len(values), bootstrap.replicates), np.nan)
    for number, counts in enumerate(np.ascontiguousarray(tallies.T)):
        curve = Curve(edges, counts[1::2], counts[::2])
        if curve.positives and curve.negatives:
            replicates[:, number] = [getattr(curve, key) for key in values]
    return {key: Estimate.resampled(values[key], row) for key, row in zip(values, replicates, strict=True)}


def _binomial_bounds(events: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's exact interval."""
    low = betaincinv(events, trials - events + 1, TAIL) if events else 0
    high = betaincinv(events + 1, trials - events, 1 - TAIL) if events < trials else 1
    return 100 * float(low), 100 * float(high)


def _all_known(estimates: Sequence[Estimate | None]) -> list[Estimate]:
    known = [estimate for estimate in estimates if estimate is not None]
    return known if len(known) == len(estimates) else []

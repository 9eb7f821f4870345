"""Resampling a score table by subject or by row, as counts per cell, so that no replicate sorts it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from modules.metrics.score_table import UNNAMED, shared_codes

REPLICATES = 1000
FEWEST_REPLICATES = 200
ROW_BUDGET = 100_000_000  # rows times replicates
FEWEST_UNITS = 5
TAIL = 0.025

Interval = list[float] | None


class Bootstrap:
    """Draws a checked table's subjects with replacement, or its rows if it names no subjects.

    An impostor pair of two known subjects counts once for each way of pairing their draws.
    """

    _unit: np.ndarray  # what is drawn, for each row
    _partner: np.ndarray | None

    def __init__(self, table: pd.DataFrame) -> None:
        self.replicates = int(np.clip(ROW_BUDGET // len(table), FEWEST_REPLICATES, REPLICATES))
        self.by_subject = "subject" in table
        self._unit, self._partner = _subjects(table) if self.by_subject else (np.arange(len(table)), None)
        self.units = int(max(self._unit.max(), -1 if self._partner is None else self._partner.max())) + 1

    @property
    def method(self) -> str:
        what = "subjects" if self.by_subject else "rows"
        if self.units < FEWEST_UNITS:
            return f"There are no intervals: they need {FEWEST_UNITS} {what}, and there are {self.units}."
        caution = "" if self.by_subject else " No subjects are named, so they are too narrow if people recur."
        return (
            f"Brackets are 95% intervals from {self.replicates:,} resamples of the {self.units:,} {what}, "
            f"with thresholds held fixed; a rate of 0% or 100% has the binomial bound.{caution}"
        )

    def units_among(self, rows: np.ndarray) -> int:
        return len(pd.unique(self._unit[rows]))

    def tallies(self, cells: Sequence[np.ndarray], sizes: Sequence[int]) -> Iterator[list[np.ndarray]]:
        """For each replicate, its rows per cell, under each way of dividing rows into cells."""
        random = np.random.default_rng(0)
        ways = list(zip(cells, sizes, strict=True))
        if not self.by_subject:  # rows of one cell are interchangeable
            counts = [np.bincount(cell, minlength=size) for cell, size in ways]
            for _ in range(self.replicates):
                yield [_redrawn(count, random) for count in counts]
            return
        for _ in range(self.replicates):
            draws = np.bincount(random.integers(self.units, size=self.units), minlength=self.units)
            draws = np.append(draws, 1.0)  # partner -1 leaves the weight as it is
            weights = draws[self._unit] if self._partner is None else draws[self._unit] * draws[self._partner]
            yield [np.bincount(cell, weights, size) for cell, size in ways]


def percentile_interval(replicates: np.ndarray, units: int) -> Interval:
    """None if there are too few units or the replicates do not vary, since [x, x] would claim certainty."""
    known = replicates[np.isfinite(replicates)]
    if units < FEWEST_UNITS or not len(known):
        return None
    low, high = np.quantile(known, [TAIL, 1 - TAIL]).tolist()
    return [low, high] if high - low > 1e-9 else None


def rate_interval(rate: float | None, replicates: np.ndarray, units: int) -> Interval:
    """At 0% or 100% every resample agrees, so the exact binomial bound for that many units stands in."""
    if rate in (0, 100) and units >= FEWEST_UNITS:
        bound = 100 * (1 - TAIL ** (1 / units))
        return [0.0, bound] if rate == 0 else [100 - bound, 100.0]
    return percentile_interval(replicates, units)


def _redrawn(counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    filled = np.flatnonzero(counts)
    drawn = np.zeros(len(counts))
    drawn[filled] = random.multinomial(counts.sum(), counts[filled] / counts.sum())
    return drawn


def _subjects(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's subject, numbered from 0, and a pair's other subject or -1."""
    paired = "subject_b" in table
    first, second, names = shared_codes(table, "subject", "subject_b" if paired else "subject")
    codes = np.stack([first, second]).astype(np.int64)
    unnamed = (names == UNNAMED)[codes]
    if "dataset" in table:  # subject 1 of one dataset is not subject 1 of another
        codes += len(names) * table["dataset"].array.codes.astype(np.int64)
    codes[0, unnamed[0]] = -1 - np.flatnonzero(unnamed[0])  # each such row stands alone
    codes[1, unnamed[1]] = codes[0, unnamed[1]]
    unit, partner = pd.factorize(codes.ravel())[0].reshape(2, -1)
    return unit, np.where(partner == unit, -1, partner) if paired else None

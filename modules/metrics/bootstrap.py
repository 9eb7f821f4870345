"""Resampling a score table by subject or by row, as counts per cell, so that no replicate sorts it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from modules.metrics.score_table import UNNAMED, shared_codes

REPLICATES = 1000
FEWEST_REPLICATES = 400
ROW_BUDGET = 200_000_000  # rows times replicates
FEWEST_UNITS = 5
ROW_BLOCKS = 4096  # more rows than this are drawn in random blocks, which vary just as rows do
DRAWS_AT_ONCE = 4_000_000
PRODUCTS_AT_ONCE = 500_000  # these stay in the processor's cache
ALONE = -1


class Bootstrap:
    """Draws a checked table's subjects with replacement, or its rows if it names no subjects.

    An impostor pair of two known subjects counts once for each way of pairing their draws. Every tally sees
    the same draws, so figures of two systems on these rows are paired.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.replicates = int(np.clip(ROW_BUDGET // len(table), FEWEST_REPLICATES, REPLICATES))
        self.by_subject = "subject" in table
        self._unit, self._partner = _subjects(table) if self.by_subject else _blocks(table)
        self._drawn = int(max(self._unit.max(), self._partner.max())) + 1
        self.units = self._drawn if self.by_subject else len(table)

    def method(self, intervals: str) -> str:
        what = "subjects" if self.by_subject else "rows"
        if self.units < FEWEST_UNITS:
            return f"There are no intervals: they need {FEWEST_UNITS} {what}, and there are {self.units}."
        caution = "" if self.by_subject else " No subjects are named, so they are too narrow if people recur."
        return (
            f"Brackets are {intervals} from {self.replicates:,} resamples of the {self.units:,} {what}, "
            f"with thresholds held fixed.{caution}"
        )

    def suffice(self, rows: np.ndarray) -> bool:
        """Whether these rows hold enough subjects for an interval."""
        if not self.by_subject:
            return len(rows) >= FEWEST_UNITS
        seen = np.zeros(self._drawn + 1, bool)
        seen[self._unit[rows]] = seen[self._partner[rows]] = True
        return bool(seen[:ALONE].sum() >= FEWEST_UNITS)

    def trials(self, rows: np.ndarray) -> int:
        """How many different people, or pairs of people, these rows show."""
        if not self.by_subject:
            return len(rows)
        keys = np.sort(self._partner[rows] * self._drawn + self._unit[rows])
        return int(np.count_nonzero(np.diff(keys))) + 1

    def tally(self, cell: np.ndarray, cells: int) -> np.ndarray:
        """(cells, replicates): how many rows each replicate has in each cell, given each row's `cell`."""
        # A line holds the rows of one cell that share a partner; a sparse product sums their units' draws.
        stride = self._drawn + 1
        line, keys = pd.factorize(cell * stride + self._partner - ALONE, sort=True)
        lines = csr_array((np.ones(len(cell), np.float32), (line, self._unit)), (len(keys), stride))
        line_cell, line_partner = keys // stride, keys % stride + ALONE
        tallies = []
        for draws in self._draws():
            counts, step = np.zeros((cells, draws.shape[1])), PRODUCTS_AT_ONCE // draws.shape[1]
            for start in range(0, len(keys), step):
                part = slice(start, start + step)
                products = lines[part] @ draws
                products *= draws[line_partner[part]]
                filled, starts = np.unique(line_cell[part], return_index=True)
                counts[filled] += _run_sums(products, starts)
            tallies.append(counts)
        return np.hstack(tallies)

    def _draws(self) -> Iterator[np.ndarray]:
        """(units + 1, some replicates): how often each unit is drawn. The last row, `ALONE`, holds ones."""
        random, step = np.random.default_rng(0), max(1, DRAWS_AT_ONCE // self._drawn)
        for start in range(0, self.replicates, step):
            draws = np.ones((min(step, self.replicates - start), self._drawn + 1), np.float32)
            for row in draws:
                row[:ALONE] = np.bincount(random.integers(self._drawn, size=self._drawn), None, self._drawn)
            yield np.ascontiguousarray(draws.T)


def _run_sums(rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`np.add.reduceat(rows, starts)`, several times faster."""
    ones = np.ones(len(rows), rows.dtype)
    return csr_array((ones, np.arange(len(rows)), np.append(starts, len(rows)))) @ rows


def _blocks(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Blocks follow the scores' ranks, so that the rows' order does not matter."""
    block = np.empty(len(table), np.int64)
    block[table["score"].to_numpy().argsort()] = np.random.default_rng(0).permutation(len(table)) % ROW_BLOCKS
    return block, np.full(len(table), ALONE)


def _subjects(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's subject, numbered from 0 in name order, and a pair's other subject or `ALONE`."""
    first, second, names = shared_codes(table, "subject", "subject_b" if "subject_b" in table else "subject")
    codes = np.stack([first, second]).astype(np.int64)
    unnamed = (names == UNNAMED)[codes]
    if "dataset" in table:  # subject 1 of one dataset is not subject 1 of another
        codes += len(names) * table["dataset"].array.codes.astype(np.int64)
    codes[0, unnamed[0]] = -1 - np.flatnonzero(unnamed[0])  # each such row stands alone
    codes[1, unnamed[1]] = codes[0, unnamed[1]]
    first, second = pd.factorize(codes.ravel(), sort=True)[0].reshape(2, -1)
    return np.minimum(first, second), np.where(first == second, ALONE, np.maximum(first, second))

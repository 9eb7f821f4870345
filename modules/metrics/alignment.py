"""Putting two systems' score tables row by row on the same samples."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from modules.errors import ScoreError
from modules.metrics.score_table import Layout, categories, checked

SHOWN = 3
CURE = "Score both on the same prepared data with the same settings, or keep only the rows that they share."


class Aligned(NamedTuple):
    """Checked tables that differ only in their scores."""

    first: pd.DataFrame
    second: pd.DataFrame
    by_name: bool  # or else by position, for want of the samples' names


def aligned(first: pd.DataFrame, second: pd.DataFrame, layout: Layout, names: tuple[str, str]) -> Aligned:
    """A column that only one table has holds for both. `names` are the tables' own, for messages."""
    a, b = checked(first, layout, names[0]), checked(second, layout, names[1])
    sides = ["sample", "sample_b"] if "subject_b" in layout.optional else ["sample"]
    by_name = all(column in table for column in sides for table in (first, second))
    turned = np.zeros(len(a), bool)
    if by_name:
        order, turned = _matching_rows(first, second, sides, names)
        b = b.iloc[order]
    elif len(a) != len(b):
        raise ScoreError(f"{names[0]} has {len(a):,} rows and {names[1]} has {len(b):,}. {CURE}")
    for column in a.columns.intersection(b.columns).difference(["score", "dataset"]):
        differs = _differences(a[column], b[column])
        twin = column.removesuffix("_b") if column.endswith("_b") else f"{column}_b"
        if twin in b and turned.any():
            differs = np.where(turned, _differences(a[column], b[twin]), differs)
        if differs.any():
            row, unit = differs.argmax(), a.index.name or "row"
            cure = (
                CURE if by_name else f"Name the rows in both with {' and '.join(sides)}, or order them alike."
            )
            raise ScoreError(
                f"{names[0]} and {names[1]} disagree on the {column} of {differs.sum():,} rows, such as "
                f"{unit} {a.index[row]} of the first and {unit} {b.index[row]} of the second. {cure}"
            )
    a = a.assign(**{column: b[column].array for column in b.columns.difference(a.columns)})
    return Aligned(a, a.assign(score=b["score"].to_numpy()), by_name)


def _matching_rows(
    first: pd.DataFrame, second: pd.DataFrame, sides: list[str], names: tuple[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each first row's position in `second`, and whether that lists a pair's images the other way round."""
    tables = (first, second)
    # A lone dataset may have been prepared under two names.
    extra = [
        c for c in ("dataset", "frame") if all(c in table and table[c].nunique() > 1 for table in tables)
    ]
    images = _codes([table[side] for side in sides for table in tables]).reshape(len(sides), -1)
    keys = pd.DataFrame({"low": images.min(axis=0), "high": images.max(axis=0)})
    keys = keys.assign(**{column: _codes([table[column] for table in tables]) for column in extra})
    sample = keys.groupby(list(keys)).ngroup().to_numpy()
    samples = np.split(sample, [len(first)])
    counts = [np.bincount(own, minlength=sample.max() + 1) for own in samples]
    if not np.array_equal(counts[0], counts[1]):
        surplus = (counts[0] - counts[1], counts[1] - counts[0])
        found = [
            f"{name} has {more.clip(0).sum():,} that the other lacks, "
            f"such as {_some(table, sides, more[own] > 0)}."
            for name, table, own, more in zip(names, tables, samples, surplus, strict=True)
            if more.max() > 0
        ]
        raise ScoreError(f"The samples differ. {' '.join(found)} {CURE}")
    # A benchmark may list one pair in several folds.
    has_folds = all("fold" in table for table in tables)
    fold = _codes([table["fold"] for table in tables]) if has_folds else np.zeros(len(sample))
    ranked = [np.lexsort(own) for own in np.split(np.stack([fold, sample]), [len(first)], axis=1)]
    order = np.empty(len(first), np.intp)
    order[ranked[0]] = ranked[1]
    return order, images[0, : len(first)] != images[0, len(first) :][order]


def _codes(columns: list[pd.Series]) -> np.ndarray:
    """The columns end to end, with equal names numbered alike."""
    return pd.api.types.union_categoricals([categories(column) for column in columns]).codes.astype(np.int64)


def _differences(first: pd.Series, second: pd.Series) -> np.ndarray:
    return np.not_equal(*np.split(_codes([first, second]), 2))


def _some(table: pd.DataFrame, sides: list[str], rows: np.ndarray) -> str:
    shown = table.loc[rows, sides].drop_duplicates().head(SHOWN).to_numpy()
    return ", ".join(" with ".join(repr(str(name)[-60:]) for name in row) for row in shown)

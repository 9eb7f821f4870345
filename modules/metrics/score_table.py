"""The score table that every metric reads: its columns, its label words and what makes one unusable."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from modules.errors import ScoreError

UNNAMED = "(unnamed)"
MAX_NAMES = {"attack": 200, "group": 200, "fold": 100}


class Layout(NamedTuple):
    """One task's table. The positive class is the one that a high score stands for."""

    positive: str
    negative: str
    words: Mapping[str, bool]
    optional: tuple[str, ...]


def _words(positive: str, negative: str) -> dict[str, bool]:
    return dict.fromkeys(positive.split(), True) | dict.fromkeys(negative.split(), False)


PAD = Layout(
    "live",
    "attack",
    _words("live real bonafide genuine 1", "attack spoof fake 0"),
    ("attack", "subject", "group", "dataset"),
)
VERIFICATION = Layout(
    "genuine",
    "impostor",
    _words("genuine same match mated true 1", "impostor imposter different nonmatch nonmated false 0"),
    ("group", "group_b", "fold", "subject", "subject_b"),
)


def checked(table: pd.DataFrame, layout: Layout, name: str = "The score table") -> pd.DataFrame:
    """`table` with a boolean `label`, a finite float64 `score` and its optional columns as categories.

    An optional column with no values is dropped, and empty cells become `UNNAMED`. Checking twice is cheap.
    """
    if missing := [column for column in ("label", "score") if column not in table]:
        raise ScoreError(f"{name} has no column named {' or '.join(missing)}.")
    label = _labels(table["label"], layout, name)
    score = table["score"].to_numpy(dtype=np.float64, na_value=np.nan)
    if (wrong := ~np.isfinite(score)).any():
        raise ScoreError(f"{name} has scores that are not finite: {_rows(table['score'][wrong])}.")
    if not len(table):
        raise ScoreError(f"{name} has no rows.")
    if label.all() or not label.any():
        raise ScoreError(
            f"{name} has one class: every row ({table.index.name or 'row'}s {table.index[0]} to "
            f"{table.index[-1]}) is {layout.positive if label[0] else layout.negative}. "
            f"Error rates need both {layout.positive} and {layout.negative} rows."
        )
    columns: dict[str, object] = {"label": label, "score": score}
    for column in layout.optional:
        if column in table and list((names := _categories(table[column])).categories) != [UNNAMED]:
            if len(names.categories) > MAX_NAMES.get(column, len(table)):
                raise ScoreError(
                    f"{name} has {len(names.categories):,} different values of {column}, and the limit is "
                    f"{MAX_NAMES[column]}. Merge some, or remove the column."
                )
            columns[column] = names
    return pd.DataFrame(columns, index=table.index, copy=False)


def parts(table: pd.DataFrame, column: str, default: str = "all") -> Iterator[tuple[str, np.ndarray]]:
    """Each value of a checked table's column, in name order, with the positions of its rows."""
    if column not in table:
        yield default, np.arange(len(table))
        return
    names = table[column].array
    order = np.argsort(names.codes, kind="stable")
    ends = np.bincount(names.codes, minlength=len(names.categories)).cumsum()
    for name, rows in zip(names.categories, np.split(order, ends[:-1]), strict=True):
        if len(rows):
            yield name, rows


def shared_codes(table: pd.DataFrame, first: str, second: str) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """Two columns of a checked table as positions in one list of names."""
    names = table[first].cat.categories.union(table[second].cat.categories)
    a, b = (table[column].array.set_categories(names).codes for column in (first, second))
    return a, b, names


def _labels(column: pd.Series, layout: Layout, name: str) -> np.ndarray:
    if column.dtype == bool:
        return column.to_numpy()
    codes, values = pd.factorize(column, use_na_sentinel=False)
    words = [re.sub(r"[ _]|\b-\b", "", str(value).lower()).removesuffix(".0") for value in values]
    meaning = np.array([layout.words.get(word, -1) for word in words], dtype=np.int8)[codes]
    if (unknown := meaning < 0).any():
        positive, negative = (
            ", ".join(word for word in layout.words if layout.words[word] is side) for side in (True, False)
        )
        raise ScoreError(
            f"{name} has unknown labels: {_rows(column[unknown])}. "
            f"Use one of ({positive}) for {layout.positive} and one of ({negative}) for {layout.negative}."
        )
    return meaning == 1


def _categories(column: pd.Series) -> pd.Categorical:
    codes, values = pd.factorize(column)  # a missing value gets -1, which picks the last name below
    # macOS stores accents as separate characters, which must not split a group in two.
    names = [unicodedata.normalize("NFC", str(value)) or UNNAMED for value in values.tolist()]
    merged = pd.Categorical(names + [UNNAMED] * bool((codes < 0).any()))
    return pd.Categorical.from_codes(merged.codes[codes], dtype=merged.dtype)


def _rows(cells: pd.Series) -> str:
    unit = cells.index.name or "row"
    shown = ", ".join(f"{unit} {row} ({str(cell)[:30]!r})" for row, cell in cells.head(5).items())
    return shown + (f" and {len(cells) - 5:,} more" if len(cells) > 5 else "")

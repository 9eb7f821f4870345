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
# What people put in the attack column of a live row.
NO_ATTACK = frozenset(
    f"{UNNAMED} live real bonafide genuine original none no false null nan na n/a - 0 -1".split()
)
ROWS_COMPARED = 1000  # of each class, to see whether the labels are the wrong way round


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
    _refuse_swapped_labels(table, label, layout, name)
    columns: dict[str, object] = {"label": label, "score": score}
    for column in layout.optional:
        if column in table and list((names := categories(table[column])).categories) != [UNNAMED]:
            if len(names.categories) > MAX_NAMES.get(column, len(table)):
                raise ScoreError(
                    f"{name} has {len(names.categories):,} different values of {column}, and the limit is "
                    f"{MAX_NAMES[column]}. Merge some, or remove the column."
                )
            columns[column] = names
    return pd.DataFrame(columns, index=table.index, copy=False)


def has_own_marks(table: pd.DataFrame, layout: Layout, other: Layout) -> bool:
    """Whether an unchecked table has a label or a column that `layout` knows and `other` does not."""
    words = {_word(value) for value in table["label"].unique()} - set(other.words)
    # Either task's files may carry a fold or a dataset.
    columns = set(table) - {*other.optional, "fold", "dataset"}
    return not (words.isdisjoint(layout.words) and columns.isdisjoint(layout.optional))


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


def pairs_by_group(table: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """`parts` by group, without impostor pairs across groups: those are easy, and hide a group's errors."""
    if "group" not in table or "group_b" not in table:
        yield from parts(table, "group")
        return
    first, second, _ = shared_codes(table, "group", "group_b")
    within = (first == second) | table["label"].to_numpy()
    for name, rows in parts(table, "group"):
        yield name, rows.compress(within[rows])


def shared_codes(table: pd.DataFrame, first: str, second: str) -> tuple[np.ndarray, np.ndarray, pd.Index]:
    """Two columns of a checked table as positions in one list of names."""
    names = table[first].cat.categories.union(table[second].cat.categories)
    a, b = (table[column].array.set_categories(names).codes for column in (first, second))
    return a, b, names


def _labels(column: pd.Series, layout: Layout, name: str) -> np.ndarray:
    if column.dtype == bool:
        return column.to_numpy()
    codes, values = pd.factorize(column, use_na_sentinel=False)
    words = [_word(value) for value in values]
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


def _word(value: object) -> str:
    return re.sub(r"[ _]|\b-\b", "", str(value).lower()).removesuffix(".0")


def _refuse_swapped_labels(table: pd.DataFrame, label: np.ndarray, layout: Layout, name: str) -> None:
    """Some systems write 1 for an attack or an impostor. Other columns give that away."""
    spread = (rows[:: 1 + len(rows) // ROWS_COMPARED] for rows in map(np.flatnonzero, (label, ~label)))
    positives, negatives = (table.iloc[rows] for rows in spread)
    if "attack" in layout.optional and "attack" in table:
        sign, cure = "name an attack", "and pass --higher_is attack if a high score means attack"
        odd, usual = _name_attacks(positives, negatives)
    elif "subject_b" in layout.optional and "subject" in table and "subject_b" in table:
        sign, cure = "name two different subjects", "and negate the scores if they are distances"
        odd, usual = (_names_two_people(rows) for rows in (positives, negatives))
    else:
        return
    if usual.mean() < 0.5 and odd.mean() > usual.mean():
        raise ScoreError(
            f"{name} seems to have its labels the wrong way round. Rows read as {layout.positive} {sign}, "
            f"such as {_rows(positives['label'][odd].head(2))}, and those read as {layout.negative} do not. "
            f"Label the rows {layout.positive} and {layout.negative} (1 means {layout.positive}), {cure}."
        )


def _name_attacks(live: pd.DataFrame, attacks: pd.DataFrame) -> list[np.ndarray]:
    """Which rows of each name an attack."""
    kinds = [categories(rows["attack"]) for rows in (live, attacks)]
    of_live, of_attacks = ({_word(name) for name in kind.categories} for kind in kinds)
    no_attack = NO_ATTACK
    if _word(live["label"].iloc[0]) == "1" and len(of_attacks) == 1 and len(of_live - of_attacks) > 1:
        no_attack |= of_attacks - of_live  # one word against several types is the file's own word for live
    return [
        np.array([_word(name) not in no_attack for name in kind.categories])[kind.codes] for kind in kinds
    ]


def _names_two_people(pairs: pd.DataFrame) -> np.ndarray:
    first, second = (np.asarray(categories(pairs[column])) for column in ("subject", "subject_b"))
    return (first != second) & (first != UNNAMED) & (second != UNNAMED)


def categories(column: pd.Series) -> pd.Categorical:
    codes, values = pd.factorize(column)  # a missing value gets -1, which picks the last name below
    # macOS stores accents as separate characters, which must not split a group in two.
    names = [unicodedata.normalize("NFC", str(value)) or UNNAMED for value in values.tolist()]
    merged = pd.Categorical([*names, UNNAMED] if (codes < 0).any() else names)
    return pd.Categorical.from_codes(merged.codes[codes], dtype=merged.dtype)


def _rows(cells: pd.Series) -> str:
    unit = cells.index.name or "row"
    shown = ", ".join(f"{unit} {row} ({str(cell)[:30]!r})" for row, cell in cells.head(5).items())
    return shown + (f" and {len(cells) - 5:,} more" if len(cells) > 5 else "")

"""Dividing a prepared dataset's samples into groups, by any of its manifest's columns."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from datamodules.errors import DataError
from datamodules.recognition.splits import UNKNOWN_GROUP
from datamodules.sources.records import MANIFEST_COLUMNS
from datamodules.sources.spelling import folded, one_spelling
from datamodules.store import Store

MOST_GROUPS = 40
SMALLER_GROUPS = "(smaller groups)"
CROSS = " / "
# The manifest's other columns name a sample, hold its class or place its crops.
DESCRIPTIVE = ("subject", "attack", "group", "split")


class Grouping(NamedTuple):
    columns: tuple[str, ...]  # none: everybody is in one nameless group
    groups: pd.Series  # by manifest row

    @property
    def shown(self) -> pd.Series:
        """`groups`, with all beyond the largest `MOST_GROUPS` under one name."""
        sizes = self.groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        return self.groups.where(self.groups.isin(sizes.index[:MOST_GROUPS]), SMALLER_GROUPS)


def group_columns(manifest: pd.DataFrame) -> list[str]:
    """Those that describe samples, and hold a value."""
    described = (name for name in manifest if name in DESCRIPTIVE or name not in MANIFEST_COLUMNS)
    return sorted(name for name in map(str, described) if (manifest[name] != "").any())


def groupings(store: Store, asked: Sequence[str]) -> list[Grouping]:
    """Each column alone, then all of them crossed. Unasked, the `group` column if there is one."""
    manifest = store.manifest()
    offered = group_columns(manifest)
    columns = list(dict.fromkeys(_column(name, offered, store) for name in asked))
    if not columns and "group" not in offered:
        return [Grouping((), manifest["group"])]
    values = {name: _tidied(manifest[name]) for name in columns or ["group"]}
    found = [Grouping((name,), groups) for name, groups in values.items()]
    if len(values) > 1:
        table = pd.DataFrame(values)
        crossed = table[columns[0]].str.cat(table[columns[1:]], sep=CROSS)
        known = (table != UNKNOWN_GROUP).all(axis=1)
        # A column such as `glasses` may be blank for no.
        if crossed[known].nunique() > 1 and table[known].nunique().min() > 1:
            crossed = crossed.where(known, UNKNOWN_GROUP)
        found.append(Grouping(tuple(columns), crossed))
    return found


def _column(name: str, offered: list[str], store: Store) -> str:
    by_spelling = {folded(column): column for column in offered}
    if column := by_spelling.get(folded(name)) or by_spelling.get(folded(f"own_{name}")):
        return column
    listed = ", ".join(map(repr, offered)) or "none"
    raise DataError(
        f"{store.folder} has no column {name!r} to group by. It has: {listed}. "
        "Further columns come from the labels.csv that it was prepared with."
    )


def _tidied(cells: pd.Series) -> pd.Series:
    """One spelling for each value. Blank cells join those that say so."""
    _, *names = one_spelling([UNKNOWN_GROUP, *cells.fillna("").tolist()])
    return pd.Series([name or UNKNOWN_GROUP for name in names], cells.index)

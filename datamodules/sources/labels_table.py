"""A user's labels.csv."""

import os
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.errors import DataError
from datamodules.sources.files import named, relative_inside, suffix, walk
from datamodules.sources.records import MANIFEST_COLUMNS, Skipped
from datamodules.sources.spelling import one_spelling

if TYPE_CHECKING:
    import pandas as pd

LABELS_FILE = "labels.csv"
# Protocols read `origin`, and scoring adds the others to a manifest's rows.
TAKEN_NAMES = frozenset({*MANIFEST_COLUMNS, "origin", "dataset", "frame", "score"})


def find_labels(source: Path) -> Path | None:
    """The user's table: `source` itself if it is a file, else the labels.csv in or below it."""
    if source.is_file():
        return source
    tables = named(walk(source, {".csv"}), LABELS_FILE)
    if len(tables) > 1 and "/" in tables[0]:
        raise DataError(
            f"{source} holds several {LABELS_FILE} files, such as {tables[0]} and {tables[1]}. "
            "Prepare one folder at a time."
        )
    return source / tables[0] if tables else None


def read_labels(
    table: Path, required: Sequence[str], suffixes: Collection[str]
) -> tuple["pd.DataFrame", list[Skipped]]:
    """A user's labels.csv: the rows whose file exists, and what was left out.

    The rows are text, indexed by line number. `path` is relative to the table's folder, as spelt on disk.
    """
    from datamodules.tables import read_table

    rows = read_table(table, ["path", *required])
    folder = table.parent
    on_disk = dict.fromkeys(walk(folder, suffixes))
    any_spelling = {_folded(path): path for path in on_disk}
    lines: dict[str, int] = {}
    skipped = []
    for line, listed in zip(rows.index, rows["path"], strict=True):
        try:
            path = relative_inside(folder, listed)
        except DataError as error:
            raise DataError(f"{table}, line {line}: {error}") from error
        if path not in on_disk and not os.path.isfile(folder / path):  # noqa: PTH113  (never raises)
            if _folded(path) not in any_spelling:
                skipped.append(Skipped(path, f"listed in {table.name}, but there is no such file"))
                continue
            path = any_spelling[_folded(path)]
        if suffix(path) not in suffixes:
            skipped.append(Skipped(path, "not a supported kind of file"))
        elif lines.setdefault(path, line) != line:
            if not rows.loc[line].drop("path").equals(rows.loc[lines[path]].drop("path")):
                raise DataError(f"{table}: lines {lines[path]} and {line} disagree about {path}. Keep one.")
            skipped.append(Skipped(path, f"listed twice in {table.name}"))
    if not lines:
        example = f", such as {skipped[0].path}" if skipped else ""
        raise DataError(f"{table} lists no file that can be used{example}. Give paths relative to {folder}.")
    skipped += [Skipped(path, f"not listed in {table.name}") for path in on_disk if path not in lines]
    return rows.loc[list(lines.values())].assign(path=list(lines)), skipped


def other_columns(rows: "pd.DataFrame", understood: Collection[str]) -> list[dict[str, str]]:
    """Each row's remaining cells, as tags. A column whose name is taken gets `own_` in front."""
    columns: dict[str, list[str]] = {}
    for column in rows.columns.difference(understood):
        name = column
        # Parquet's readers give names such as __filename a meaning of their own.
        while name in TAKEN_NAMES or name.startswith("__") or (name != column and name in rows):
            name = f"own_{name}"
        columns[name] = one_spelling(rows[column].tolist())
    return [{name: cells[row] for name, cells in columns.items()} for row in range(len(rows))]


def _folded(path: str) -> str:
    """Equal for names that are one file on macOS, which ignores case and how accents are composed."""
    return unicodedata.normalize("NFC", path).lower()

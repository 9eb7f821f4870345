"""A user's labels.csv."""

import os
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from datamodules.errors import DataError
from datamodules.sources.files import relative_inside
from datamodules.sources.own_files import OwnFiles
from datamodules.sources.records import MANIFEST_COLUMNS, Skipped
from datamodules.sources.spelling import one_spelling

if TYPE_CHECKING:
    import pandas as pd

# Protocols read `origin`, and scoring adds the others to a manifest's rows.
TAKEN_NAMES = frozenset({*MANIFEST_COLUMNS, "origin", "dataset", "frame", "score"})


def read_labels(
    files: OwnFiles, table: Path, required: Sequence[str]
) -> tuple["pd.DataFrame", list[Skipped]]:
    """A user's labels.csv: the rows whose file exists, and what was left out.

    The rows are text, indexed by line number. `path` is relative to the table's folder, as spelt on disk.
    """
    from datamodules.tables import read_table

    rows = read_table(table, ["path", *required])
    folder, prefix = table.parent, files.table_prefix
    on_disk = dict.fromkeys(path.removeprefix(prefix) for path in files.paths if path.startswith(prefix))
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
        if reason := files.why_unusable(prefix + path):
            skipped.append(Skipped(path, reason))
        elif lines.setdefault(path, line) != line:
            if not rows.loc[line].drop("path").equals(rows.loc[lines[path]].drop("path")):
                raise DataError(f"{table}: lines {lines[path]} and {line} disagree about {path}. Keep one.")
            skipped.append(Skipped(path, f"listed twice in {table.name}"))
    if not lines:
        example = f", such as {skipped[0].path}" if skipped else ""
        raise DataError(f"{table} lists no file that can be used{example}. Give paths relative to {folder}.")
    skipped = [Skipped(prefix + path, reason) for path, reason in skipped]
    seen = {prefix + path for path in lines} | {path for path, _ in skipped}
    skipped += [Skipped(path, f"not listed in {table.name}") for path in files.paths if path not in seen]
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

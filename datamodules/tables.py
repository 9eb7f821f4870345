"""Reading CSV files as people save them, and writing ones that a spreadsheet cannot run."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from datamodules.atomic import atomic_path
from datamodules.cells import FORMULA, NUMBER
from datamodules.errors import DataError
from datamodules.limits import MAX_LIST_BYTES, check_file_size

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50
MAX_COLUMNS = 256
TEXT = pd.StringDtype("pyarrow")
THOUSANDS = r"[+-]?[1-9][0-9]{0,2},[0-9]{3}"


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """A CSV file as stripped text under lower-case column names, indexed by line number.

    The header is the first line that names every `required` column. Empty rows and unnamed columns are
    left out, and missing cells are "".
    """
    path = Path(path)
    content = _content(path)
    first_line, start, separator, names = _header(content, required, path)
    try:
        cells = pd.read_csv(
            io.BytesIO(content[start:]),
            sep=separator,
            header=None,
            names=range(len(names) + 1),  # the spare column takes a trailing separator
            dtype=TEXT,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if long_row := re.search(r"in line (\d+), saw", str(error)):
            raise _too_many_cells(path, first_line + int(long_row[1]) - 1, separator) from error
        raise DataError(f'{path} is not valid CSV. Look for a quote (") that is never closed.') from error
    cells.index = _line_numbers(cells, first_line, multiline=b'"' in content)
    cells = pd.DataFrame({position: _unguarded(cells[position].iloc[1:].str.strip()) for position in cells})
    filled = cells != ""
    if (overflowing := filled[len(names)]).any():
        raise _too_many_cells(path, overflowing.idxmax(), separator)
    named = [position for position, name in enumerate(names) if name]
    table = cells.loc[filled.any(axis=1), named].set_axis([names[position] for position in named], axis=1)
    if table.empty:
        raise DataError(f"{path} has a header but no rows.")
    return table


def numbers(column: pd.Series, path: Path) -> pd.Series:
    """A column of `read_table` as finite float64. It may use decimal points or decimal commas, not both."""
    text = column.astype(TEXT).str.replace("\N{MINUS SIGN}", "-")
    _refuse(column, ~text.str.fullmatch(NUMBER), path, "is not a number", "Correct or remove such rows.")
    if (comma := text.str.contains(",", regex=False)).any():
        if text.str.contains(".", regex=False).any() or text[comma].str.fullmatch(THOUSANDS).all():
            cure = "Use one decimal mark throughout, preferably a point, and no thousands separator."
            _refuse(column, comma, path, "has a comma that may mark decimals or thousands", cure)
        text = text.str.replace(",", ".")
    values = pa.array(text).cast(pa.float64()).to_numpy()  # correctly rounded, unlike pandas' default
    _refuse(column, ~np.isfinite(values), path, "is too large", "Correct or remove such rows.")
    return pd.Series(values, index=column.index, name=column.name)


def write_table(path: Path, frame: pd.DataFrame) -> None:
    """Write `frame` without its index. Floats are read back exactly."""
    with atomic_path(Path(path)) as temporary:
        _guarded_frame(frame).to_csv(temporary, index=False, lineterminator="\r\n")


def csv_text(frame: pd.DataFrame) -> str:
    """What `write_table` would write."""
    return _guarded_frame(frame).to_csv(index=False, lineterminator="\r\n")


def _content(path: Path) -> bytes:
    """The file as UTF-8 with plain line feeds."""
    if not path.is_file():
        raise DataError(f"{path} is not a file. Check the path.")
    check_file_size(path, MAX_LIST_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig").replace("\0", "").encode()
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error


def _header(content: bytes, required: Sequence[str], path: Path) -> tuple[int, int, str, list[str]]:
    """The header's line number, byte offset, separator and names."""
    wanted = {name.lower() for name in required}
    start = 0
    closest: list[str] = []
    for number, line in enumerate(islice(io.BytesIO(content), HEADER_SEARCH_LINES), 1):
        readings = {separator: _names(line, separator) for separator in SEPARATORS}
        separator = max(readings, key=lambda mark: _likeness(readings[mark], wanted))
        names = readings[separator]
        if any(names) and wanted.issubset(names):
            if len(names) > MAX_COLUMNS:
                raise DataError(f"{path} has {len(names):,} columns; a table may have {MAX_COLUMNS} at most.")
            if repeated := [name for name in names if name and names.count(name) > 1]:
                raise DataError(f"{path} has two columns named {repeated[0]!r}. Rename or remove one.")
            return number, start, separator, names
        if not any(closest) or len(wanted.intersection(names)) > len(wanted.intersection(closest)):
            closest = names
        start += len(line)
    if not content.strip():
        raise DataError(f"{path} is empty.")
    missing = ", ".join(name for name in required if name.lower() not in closest)
    raise DataError(
        f"{path} has no column named {missing}. Its header seems to be {', '.join(closest)[:120]!r}; "
        f"it must name {', '.join(required)}, separated by commas, semicolons or tabs."
    )


def _names(line: bytes, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.decode()], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip().lower() for cell in cells]


def _likeness(names: list[str], wanted: set[str]) -> tuple[int, int]:
    return len(wanted.intersection(names)), len(names)


def _line_numbers(cells: pd.DataFrame, first_line: int, multiline: bool) -> pd.Index:
    spans = np.ones(len(cells), dtype=np.int64)
    if multiline:  # a quoted cell may hold line breaks
        for position in cells:
            if cells[position].str.contains("\n", regex=False).any():
                spans += cells[position].str.count("\n").to_numpy(dtype=np.int64)
    return pd.Index(first_line + spans.cumsum() - spans, name="line")


def _too_many_cells(path: Path, line: int, separator: str) -> DataError:
    return DataError(
        f"{path}, line {line}, has more cells than the header. Quote any value that holds {separator!r}."
    )


def _refuse(column: pd.Series, wrong: pd.Series | np.ndarray, path: Path, problem: str, cure: str) -> None:
    if wrong.any():
        cells = column[wrong]
        shown = ", ".join(f"line {line} ({cell[:30]!r})" for line, cell in cells.head(5).items())
        more = f" and {len(cells) - 5:,} more" if len(cells) > 5 else ""
        raise DataError(f"{path}: {column.name} {problem} on {shown}{more}. {cure}")


def _guarded_frame(frame: pd.DataFrame) -> pd.DataFrame:
    columns = [
        column if pd.api.types.is_numeric_dtype(column) else _guarded(column) for _, column in frame.items()
    ]
    guarded = pd.concat([column.reset_index(drop=True) for column in columns], axis=1)
    return guarded.set_axis(list(_guarded(pd.Series(frame.columns))), axis=1)


def _guarded(column: pd.Series) -> pd.Series:
    """`guarded_cell` for a whole column at once."""
    if isinstance(column.dtype, pd.CategoricalDtype):  # millions of pairs share a few names
        names = _guarded(pd.Series([*column.cat.categories, ""], dtype=object)).to_numpy(object)
        return pd.Series(names[column.cat.codes], dtype=object)  # a missing value's code is -1
    text = column.astype(TEXT).fillna("")
    return text.mask(text.str.match(FORMULA) & ~text.str.fullmatch(NUMBER), "'" + text)


def _unguarded(text: pd.Series) -> pd.Series:
    if not text.str.startswith("'").any():
        return text
    return text.mask(text.str.match("'" + FORMULA), text.str[1:])

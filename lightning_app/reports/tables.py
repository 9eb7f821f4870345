"""A results table and its text forms. Whatever a cell holds is shown as text in each of them."""

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len

TableValue = str | int | float | None  # a float is shown to two decimals, and None as MISSING
MISSING = "n/a"
GAP = "  "
NOTE_WIDTH = 110
LATEX = {mark: "\\" + mark for mark in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's closing \\, a bare [ or * would be read as its argument
    "*": "{*}",
    "±": r"$\pm$",
}


@dataclass
class Table:
    """`dataclasses.asdict(table)` is its JSON form, and `Table(**that)` reads it back."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[TableValue]]
    notes: Sequence[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"every row of {self.title!r} must have {len(self.columns)} cells")

    @property
    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold figures, and so align right. The first always names the row."""
        rows = self.text_rows
        return [
            n > 0 and all(re.match(rf"[-+]?\d|{MISSING}$|$", row[n]) for row in rows)
            for n in range(len(self.columns))
        ]

    def extended(self, columns: Mapping[str, Sequence[TableValue]]) -> "Table":
        """With these columns at its right."""
        rows = [[*row, *more] for row, *more in zip(self.rows, *columns.values(), strict=True)]
        return Table(self.title, [*self.columns, *columns], rows, self.notes)

    def terminal(self, width: int | None = None) -> str:
        """Columns that do not fit in `width` continue in a block below. No cell is ever cut."""
        grid = [[cell_text(name) for name in self.columns], *self.text_rows]
        widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
        grid.insert(1, ["-" * size for size in widths])
        numeric = self.numeric
        blocks = [
            "\n".join(
                GAP.join(_padded(row[n], widths[n], numeric[n]) for n in block).rstrip() for row in grid
            )
            for block in _blocks(widths, width)
        ]
        notes = [
            textwrap.fill(
                cell_text(note), min(width, NOTE_WIDTH), subsequent_indent=GAP, break_long_words=False
            )
            if width
            else cell_text(note)
            for note in self.notes
        ]
        return "\n".join([cell_text(self.title), "\n\n".join(blocks), *notes]) + "\n"

    def markdown(self) -> str:
        lines = [[_markdown(cell) for cell in row] for row in (self.columns, *self.rows)]
        lines.insert(1, ["--:" if right else ":--" for right in self.numeric])
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return "\n\n".join([f"### {_markdown(self.title)}", body, *map(_markdown, self.notes)]) + "\n"

    def csv(self) -> str:
        """Floats keep every digit. The title and notes follow the rows, so that no caveat is lost."""
        import pandas as pd

        from datamodules.tables import csv_text

        blank = [None] * (len(self.columns) - 1)
        captions = [[f"# {line}", *blank] for line in (self.title, *self.notes)]
        return csv_text(pd.DataFrame([*self.rows, *captions], columns=self.columns, dtype=object))

    def latex(self) -> str:
        """A `table` environment for the booktabs package."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (self.columns, *self.rows))
        alignment = "".join("r" if right else "l" for right in self.numeric)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def print_tables(tables: Iterable[Table]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print("\n".join(table.terminal(width) for table in tables), end="")


def cell_text(cell: TableValue) -> str:
    """One line, without the control characters that a terminal would obey."""
    if cell is None:
        return MISSING
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", " ", str(cell))


def _blocks(widths: list[int], limit: int | None) -> list[list[int]]:
    """Column numbers for each block; every block repeats the first column."""
    blocks = [[0]]
    for column in range(1, len(widths)):
        needed = sum(widths[n] + len(GAP) for n in blocks[-1]) + widths[column]
        if limit and needed > limit and len(blocks[-1]) > 1:
            blocks.append([0])
        blocks[-1].append(column)
    return blocks


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _markdown(cell: TableValue) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$@]|:(?=//)", r"\\\g<0>", cell_text(cell))


def _latex(cell: TableValue) -> str:
    return cell_text(cell).translate(str.maketrans(LATEX))

"""From metrics.json to tables. `test`, `evaluate` and `report` all show these."""

from collections.abc import Mapping, Sequence
from typing import Any

from lightning_app.reports import pad_tables, verification_tables
from lightning_app.reports.entries import (
    TARGET_TUNED,
    Entry,
    Figures,
    entries_of,
    figure,
    general_notes,
    label_heading,
    notes_by_entry,
    titled,
)
from lightning_app.reports.means import means_of
from lightning_app.reports.tables import Cell, Table

TASKS = {"liveness": pad_tables, "recognition": verification_tables}


def results_tables(metrics: Sequence[Figures]) -> list[Table]:
    """For each task among the runs: the per-protocol table, then its thresholds, counts and groups."""
    tables = []
    for task, layout in TASKS.items():
        if entries := _entries(metrics, task):
            tables += [_overview(layout.TITLE, layout.HEADINGS, entries), *layout.detail_tables(entries)]
    return tables


def overview_tables(metrics: Sequence[Figures]) -> list[Table]:
    """Only the per-protocol table of each task."""
    found = ((layout, _entries(metrics, task)) for task, layout in TASKS.items())
    return [_overview(layout.TITLE, layout.HEADINGS, entries) for layout, entries in found if entries]


def mean_results(metrics: Sequence[Figures]) -> list[dict[str, Any]]:
    """The tables' mean rows, for JSON output. See `means_of`."""
    return [mean for task in TASKS for mean in means_of(_entries(metrics, task))]


def _entries(metrics: Sequence[Figures], task: str) -> list[Entry]:
    return entries_of([run for run in metrics if run["task"] == task])


def _overview(title: str, headings: Mapping[str, str], entries: Sequence[Entry]) -> Table:
    keys = [key for key in headings if any(key in entry.figures for entry in entries)]
    columns = [label_heading(entries), *(headings[key] for key in keys)]
    rows: list[list[Cell]] = [
        [entry.label, *(figure(entry.figures, key) for key in keys)] for entry in entries
    ]
    means = means_of(entries)
    rows += [[mean["name"], *(_mean_cell(mean, key) for key in keys)] for mean in means]
    notes = [TARGET_TUNED, *notes_by_entry(entries, lambda entry: _notes(entry, keys))]
    if any("std" in mean for mean in means):
        notes.append("± is the sample standard deviation (n - 1) over folds.")
    if (
        len(rows) == 1 and "intervals" in entries[0].figures
    ):  # with its intervals, one row is too long to read
        rows = [list(pair) for pair in zip(columns[1:], rows[0][1:], strict=True)]
        columns = ["Measure", entries[0].label]
    return Table(titled(title, entries), columns, rows, notes)


def _notes(entry: Entry, keys: Sequence[str]) -> list[str]:
    reasons = entry.figures.get("unsupported", {})
    return general_notes(entry) + [f"n/a: {reasons[key]}" for key in keys if key in reasons]


def _mean_cell(mean: Figures, key: str) -> Cell:
    value = mean["mean"].get(key)
    return f"{value:.2f} ± {mean['std'][key]:.2f}" if value is not None and "std" in mean else value

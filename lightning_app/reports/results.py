"""From metrics.json to tables. `test`, `evaluate` and `report` all show these."""

from collections.abc import Iterator, Sequence

from lightning_app.reports import pad_tables, verification_tables
from lightning_app.reports.entries import (
    TARGET_TUNED,
    Entry,
    entries_of,
    figure,
    general_notes,
    notes_by_entry,
    titled,
)
from lightning_app.reports.means import Mean, mean_rows
from lightning_app.reports.tables import Table, TableValue
from lightning_app.runs.records import Results
from lightning_app.tasks import LIVENESS, RECOGNITION, TASKS, Task

DETAILS = {LIVENESS: pad_tables.detail_tables, RECOGNITION: verification_tables.detail_tables}


def results_tables(runs: Sequence[Results]) -> list[Table]:
    """For each task among the runs: the per-protocol table, then its thresholds, counts and groups."""
    return [table for task, own in by_task(runs) for table in (overview(task, own), *DETAILS[task](own))]


def mean_results(runs: Sequence[Results]) -> list[Mean]:
    """The tables' mean rows, for JSON output."""
    return [mean for task, entries in by_task(runs) for mean in mean_rows(task, entries)]


def by_task(runs: Sequence[Results]) -> Iterator[tuple[Task, list[Entry]]]:
    for task in TASKS.values():
        if entries := entries_of([run for run in runs if run.task == task.name]):
            yield task, entries


def overview(task: Task, entries: Sequence[Entry]) -> Table:
    shown = [m for m in task.metrics if m.in_overview and any(m.key in entry.figures for entry in entries)]
    keys = [metric.key for metric in shown]
    columns = [entries[0].label_heading, *(metric.column for metric in shown)]
    rows: list[list[TableValue]] = [
        [entry.label, *(figure(entry.figures, m.key, digits=m.digits) for m in shown)] for entry in entries
    ]
    means = mean_rows(task, entries)
    rows += [[mean["name"], *(_mean_cell(mean, key) for key in keys)] for mean in means]
    notes = [TARGET_TUNED, *notes_by_entry(entries, lambda entry: _notes(entry, keys))]
    if any("std" in mean for mean in means):
        notes.append("± is the sample standard deviation (n - 1) over folds.")
    if len(rows) == 1 and "intervals" in entries[0].figures:  # such a row is too long to read
        rows = [list(pair) for pair in zip(columns[1:], rows[0][1:], strict=True)]
        columns = ["Measure", entries[0].label]
    return Table(titled(f"{task.title} ({task.units})", entries), columns, rows, notes)


def _notes(entry: Entry, keys: Sequence[str]) -> list[str]:
    reasons = entry.figures.get("unsupported", {})
    return general_notes(entry) + [f"n/a: {reasons[key]}" for key in keys if key in reasons]


def _mean_cell(mean: Mean, key: str) -> TableValue:
    value = mean["mean"].get(key)
    return f"{value:.2f} ± {mean['std'][key]:.2f}" if value is not None and "std" in mean else value

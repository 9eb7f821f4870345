"""The parts of a page for an audit or a score file: findings, each group's curves, then tables."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from lightning_app.reports import plots
from lightning_app.reports.drawing import COLOURS, Picture
from lightning_app.reports.entries import caveat_labels, caveats, lookup, signed, titled
from lightning_app.reports.findings import findings, grouping_name
from lightning_app.reports.group_figures import group_curves, refused_rows, with_gaps, with_refusals
from lightning_app.reports.results import by_task, results_tables
from lightning_app.reports.score_files import (
    ScoreOptions,
    given_threshold,
    read_all_columns,
    read_scores,
    task_of,
)
from lightning_app.reports.sections import Section
from lightning_app.reports.tables import Table
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Results
from lightning_app.tasks import TASKS, Figures, Task
from modules.errors import ScoreError
from modules.metrics.pad import score_sign
from modules.metrics.score_table import checked

GAP_METHOD = (
    "Each row has the widest gap whose interval excludes zero, or else the widest. Its 95% interval holds "
    "for all pairs of groups at once."
)
Pictures = Mapping[str, list[Picture]]  # by test set


def audit_sections(results: Results, pictures: Pictures) -> list[Section]:
    """The first has the page's title."""
    sets = results.test_sets
    grouped_first = sorted(sets, key=lambda name: not sets[name]["grouped_by"])
    labels, about = caveat_labels([results]), results.audit
    title = f"Audit of {about['model']} on {about['data']}" if about else results.run
    return [
        Section(title, labels, notices(results), findings=findings(results)),
        Section("Curves", pictures={_heading(sets[n]): pictures[n] for n in grouped_first if n in pictures}),
        *(Section(_heading(sets[name]), tables=_tables(results, name)) for name in grouped_first),
    ]


def notices(results: Results) -> list[str]:
    """What qualifies every finding."""
    figures = next(iter(results.test_sets.values()))
    source = [f"Threshold: {figures['threshold_source']}"] if "threshold" in figures else []
    wrong_way = figures["warnings"][:1] if figures["auc"] < 50 else []
    return [*(caveat.note for caveat in caveats(results)), *wrong_way, *source, *results.notes]


def set_pictures(task: Task, table: pd.DataFrame, refused: np.ndarray, figures: Figures) -> list[Picture]:
    """With more groups than colours, the curves are those of the gaps' groups and then of the largest."""
    sign = score_sign(figures.get("higher_is", "live"))
    curves, pictures = group_curves(task, table, refused, sign), []
    in_gaps = {gap[side] for gap in figures.get("gaps", {}).values() if gap for side in ("higher", "lower")}
    ranked = sorted(curves, key=lambda name: (name not in in_gaps, -curves[name].positives))
    if shown := {name: curves[name] for name in sorted(ranked[: len(COLOURS)])}:
        caption, source = plots.det(
            shown, task, sign * figures["threshold"] if "threshold" in figures else None
        )
        if refused.any():
            caption += " What was refused is left out."
        if any(lookup(figures, "groups", name, "attacks") == 0 for name in shown):
            caption += " A group without attacks is set against all attacks."
        if len(shown) < len(curves):
            caption += f" It shows {len(shown)} of {len(curves)} groups."
        pictures.append(Picture(caption, source))
    if len(figures.get("groups", {})) > 1 and "threshold" in figures:
        pictures.append(plots.group_errors(figures, task))
    return pictures


def folder_sections(folder: Path) -> list[Section]:
    """An audit again, from its files."""
    results = Run(folder).results
    task, pictures, notes = TASKS[results.task], {}, []
    for name, figures in results.test_sets.items():
        try:
            scores = read_all_columns(path := Run(folder).test_scores(name))
            table = checked(scores, task.layout, str(path))
        except (DataError, ScoreError) as error:
            notes.append(f"{name} has no plots. {error}")
        else:
            pictures[name] = set_pictures(task, table, refused_rows(scores), figures)
    return audit_sections(replace(results, notes=[*results.notes, *notes]), pictures)


def file_sections(path: Path, options: ScoreOptions) -> list[Section]:
    unchecked = read_all_columns(path)
    task = options.task or task_of(unchecked, path)
    table = checked(unchecked, task.layout, str(path))
    dev = read_scores(options.dev, task.layout) if options.dev else None
    threshold = given_threshold(options.threshold)
    direction = {"higher_is": options.higher_is} if options.higher_is else {}
    figures = with_gaps(task, table, task.measure(table, dev, threshold=threshold, **direction))
    figures = with_refusals(task, table, refused := refused_rows(unchecked), figures)
    figures["grouped_by"] = ["group"] if "group" in table else []
    pictures = {path.name: set_pictures(task, table, refused, figures)}
    return audit_sections(Results(task.name, {path.name: figures}, run=path.name), pictures)


def _heading(figures: Figures) -> str:
    if figures["grouped_by"]:
        return f"By {grouping_name(figures)}"
    return "Official pairs" if figures.get("official") else "Everybody"


def _tables(results: Results, name: str) -> list[Table]:
    figures = results.test_sets[name]
    lone = replace(results, test_sets={name: figures}, notes=[])
    [(task, entries)] = by_task([lone])
    rows = [
        [
            task.metric(rate).heading,
            gap["higher"],
            gap["lower"],
            signed(gap["difference"], gap["interval"], task.metric(rate).digits),
            "beyond chance" if gap["clear"] else "could be chance",
        ]
        for rate, gap in figures.get("gaps", {}).items()
        if gap
    ]
    overview, *details = results_tables([lone])
    columns = ["Rate", "Higher", "Lower", "Gap", "Verdict"]
    gaps = [Table(titled("Gaps (percentage points)", entries), columns, rows, [GAP_METHOD])] if rows else []
    details.sort(key=lambda table: table.columns[0] != "Group")
    return [*gaps, *details, overview]

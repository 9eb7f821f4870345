"""The parts of a report: one section for each run, and one that compares runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.errors import DataError
from lightning_app.errors import CommandError
from lightning_app.reports import plots
from lightning_app.reports.drawing import Picture
from lightning_app.reports.entries import caveat_labels
from lightning_app.reports.results import by_task, overview, results_tables
from lightning_app.reports.score_files import read_scores
from lightning_app.reports.tables import Table
from lightning_app.runs.changes import flat_settings
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Results
from lightning_app.tasks import TASKS, Figures, Task
from modules.errors import ModelError, ScoreError
from modules.metrics.curve import Curve
from modules.metrics.thresholds import Threshold

MAX_CURVES = 10
OF_RESULTS = ("protocol", "selected_on", "scored", "checkpoint", "dev")
RECORDED = ("seed", "devices", "global_batch", "precision", "steps", "started", "versions")


class MapOptions(NamedTuple):
    points: int  # 0 leaves the t-SNE out
    faces: bool
    root: Path | None


@dataclass
class Section:
    title: str
    labels: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    pictures: dict[str, list[Picture]] = field(default_factory=dict)  # by heading
    settings: Table | None = None
    results: Results | None = None  # as its tables show them
    curves: dict[str, Curve] = field(default_factory=dict)  # by test set, for the comparison


def run_section(run: Run, results: Results, options: MapOptions) -> Section:
    """Whatever of a run is gone (scores, logs, weights, data) becomes a note, and the rest is still shown."""
    section = Section(results.run, caveat_labels([results]), settings=_settings(run, results))
    task = TASKS[results.task]
    test_sets, intervals, scores = dict(results.test_sets), {}, {}
    for name, figures in results.test_sets.items():
        try:
            scores[name] = table = read_scores(run.test_scores(name), task.layout)
        except (DataError, ScoreError) as error:
            section.notes.append(f"{name} has no plots or intervals. {error}")
            continue
        test_sets[name] = figures = _remeasured(task, table, figures)
        intervals[name] = figures = figures | task.intervals(table, figures)
        section.curves[name] = curve = Curve.of(table)
        section.pictures[f"Test set {name}"] = [
            plots.roc({name: curve}, task),
            plots.det({name: curve}, task),
            plots.histogram(table, figures["threshold"], task),
            *([plots.group_errors(figures, task)] if len(figures.get("groups", [])) > 1 else []),
        ]
    section.results = replace(results, test_sets=test_sets)
    section.tables = results_tables([replace(results, test_sets=test_sets | intervals)])
    logs = run.logs()
    if any(name.startswith("loss/") for name in logs):
        section.pictures["Training"] = [plots.training_curves(logs)]
    else:
        section.notes.append("There are no loss curves: this folder's logs hold no training step.")
    if options.points:
        _add_feature_map(section, run, results, scores, options)
    return section


def comparison_section(runs: Sequence[Results], sections: Sequence[Section]) -> Section:
    """Every run's row, and the curves of those that have a section."""
    comparison = Section("All runs")
    curves = {section.title: section.curves for section in sections}
    shown_as = {section.title: section.results for section in sections}
    for task, entries in by_task([shown_as.get(run.run) or run for run in runs]):
        comparison.tables.append(overview(task, entries))
        shown = {
            entry.label: curve
            for entry in entries
            if (curve := curves.get(entry.run.run, {}).get(entry.test_set))
        }
        if 1 < len(shown) <= MAX_CURVES:
            comparison.pictures[task.title] = [plots.roc(shown, task), plots.det(shown, task)]
    return comparison


def _remeasured(task: Task, table: pd.DataFrame, stored: Figures) -> dict[str, Any]:
    """An earlier version may have defined a stored figure otherwise than its interval now does."""
    fresh = task.measure(table, threshold=Threshold(stored["threshold"], stored["threshold_source"]))
    figures = {**stored, **fresh, "warnings": stored["warnings"]}
    if "groups" in stored:  # only the stored ones know of undetected faces
        measured = fresh.get("groups", {})
        figures["groups"] = {name: group | measured.get(name, {}) for name, group in stored["groups"].items()}
    if "unsupported" in stored:
        figures["unsupported"] = stored["unsupported"] | fresh["unsupported"]
    return figures


def _add_feature_map(
    section: Section, run: Run, results: Results, scores: dict[str, pd.DataFrame], options: MapOptions
) -> None:
    from lightning_app.reports.feature_map import feature_map  # these import torch
    from lightning_app.runs.trained import TrainedRun

    try:
        trained = TrainedRun.find(run.folder, root=options.root)
        data = trained.tested_data()
        section.pictures["Features"] = [
            feature_map(trained.model(), data, results, scores, options.points, options.faces)
        ]
    except (CommandError, DataError, ModelError) as error:
        section.notes.append(f"There is no t-SNE. {error}")


def _settings(run: Run, results: Results) -> Table:
    facts = {key: getattr(results, key) for key in OF_RESULTS} | {
        key: getattr(run.record, key) for key in RECORDED
    }
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)]
        for name, value in flat_settings(facts | run.config)
        if value is not None
    ]
    return Table("Settings and versions", ["Setting", "Value"], rows)

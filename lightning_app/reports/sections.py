"""The parts of a report: one section for each run, and one that compares runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from datamodules.errors import DataError
from lightning_app.errors import CommandError
from lightning_app.reports import plots
from lightning_app.reports.drawing import Picture
from lightning_app.reports.entries import Figures, caveats, entries_of
from lightning_app.reports.results import overview_tables, results_tables
from lightning_app.reports.score_files import read_scores
from lightning_app.reports.tables import Table
from lightning_app.runs import Run, flat_settings
from modules.errors import ModelError, ScoreError
from modules.metrics.curve import Curve
from modules.metrics.intervals import pad_intervals, verification_intervals
from modules.metrics.score_table import PAD, VERIFICATION

LAYOUTS = {"liveness": PAD, "recognition": VERIFICATION}
MAX_CURVES = 10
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
    tables: list[Table] = field(default_factory=list)
    pictures: dict[str, list[Picture]] = field(default_factory=dict)  # by heading
    settings: Table | None = None
    curves: dict[str, Curve] = field(default_factory=dict)  # by test set, for the comparison


def run_section(run: Run, metrics: dict[str, Any], options: MapOptions) -> Section:
    """Whatever of a run is gone (scores, logs, weights, data) becomes a note, and the rest is still shown."""
    section = Section(metrics["run"], caveats(metrics), settings=_settings(run, metrics))
    layout = LAYOUTS[metrics["task"]]
    test_sets, scores = dict(metrics["test_sets"]), {}
    for name, figures in metrics["test_sets"].items():
        try:
            scores[name] = table = read_scores(run.score_file(f"test_{name}"), layout)
        except (DataError, ScoreError) as error:
            section.notes.append(f"{name} has no plots or intervals. {error}")
            continue
        intervals = pad_intervals if layout is PAD else verification_intervals
        test_sets[name] = figures = figures | intervals(table, figures)
        section.curves[name] = curve = Curve.of(table)
        section.pictures[f"Test set {name}"] = [
            plots.roc({name: curve}, layout),
            plots.det({name: curve}, layout),
            plots.histogram(table, figures["threshold"], layout),
            *([plots.group_errors(figures, layout)] if len(figures.get("groups", [])) > 1 else []),
        ]
    section.tables = results_tables([metrics | {"test_sets": test_sets}])
    logs = run.logs()
    if any(name.startswith("loss/") for name in logs):
        section.pictures["Training"] = [plots.training_curves(logs)]
    else:
        section.notes.append("There are no loss curves: this folder's logs hold no training step.")
    if options.points:
        _add_feature_map(section, run, metrics, scores, options)
    return section


def comparison_section(metrics: Sequence[Figures], sections: Sequence[Section]) -> Section:
    """Every run's row, and the curves of those that have a section."""
    comparison = Section("All runs", tables=overview_tables(metrics))
    curves = {section.title: section.curves for section in sections}
    for task, layout in LAYOUTS.items():
        entries = entries_of([run for run in metrics if run["task"] == task])
        shown = {
            entry.label: curve
            for entry in entries
            if (curve := curves.get(entry.run["run"], {}).get(entry.test_set))
        }
        if 1 < len(shown) <= MAX_CURVES:
            comparison.pictures[task.capitalize()] = [plots.roc(shown, layout), plots.det(shown, layout)]
    return comparison


def _add_feature_map(
    section: Section, run: Run, metrics: Figures, scores: dict[str, pd.DataFrame], options: MapOptions
) -> None:
    try:
        if not run.checkpoint.is_file():
            raise DataError(f"{run.checkpoint} is gone.")
        root = options.root or Path(run.config["data"]["init_args"]["root"])
        if not root.is_dir():
            raise DataError(f"The data is no longer in {root}. Pass --root.")
        from lightning_app.reports.feature_map import feature_map  # imports torch

        section.pictures["Features"] = [feature_map(run, metrics, scores, *options)]
    except (CommandError, DataError, ModelError) as error:
        section.notes.append(f"There is no t-SNE. {error}")


def _settings(run: Run, metrics: Figures) -> Table:
    record = run.record
    facts = {key: metrics.get(key) for key in ("protocol", "selected_on", "scored", "checkpoint", "dev")}
    facts |= {key: record[key] for key in RECORDED if key in record}
    rows = [
        [name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)]
        for name, value in flat_settings(facts | run.config)
        if value is not None
    ]
    return Table("Settings and versions", ["Setting", "Value"], rows)

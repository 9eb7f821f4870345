"""Results as W&B may see them: numbers, under our own words.

Notes, warnings, samples, groups and attack types can all hold the names of people or files. So nothing is
taken out of the results; a copy is put together from the parts that are known to be safe.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from datamodules.sources.bfw import SUBGROUPS
from datamodules.sources.face_trees import RACES
from datamodules.sources.liveness_folder import CLASS_WORDS
from lightning_app.reports.entries import Entry, figure, titled
from lightning_app.reports.results import by_task, overview
from lightning_app.reports.tables import Table, TableValue
from lightning_app.runs.records import Results
from lightning_app.tasks import TASKS, Figures, Task

CIRCUMSTANCES = ("synthetic", "trained_on_synthetic", "selected_on", "scored", "as_published")
PUBLISHED_GROUPS = {*RACES, *SUBGROUPS}
NUMBERED = "Names from your own data are replaced by numbers, in the order of metrics.json."


def shareable(results: Results) -> Results:
    """The run, the protocol and the test sets keep their names, which are settings."""
    task = TASKS[results.task]
    return Results(
        task=results.task,
        test_sets={name: _shareable_figures(task, figures) for name, figures in results.test_sets.items()},
        run=results.run,
        protocol=results.protocol,
        **{name: getattr(results, name) for name in CIRCUMSTANCES},
    )


def headline_numbers(task: Task, figures: Figures) -> dict[str, float]:
    return _numbers(figures, [*(metric.key for metric in task.metrics), *task.counts, "threshold"])


def shareable_tables(results: Results) -> list[Table]:
    """The overview, then each test set's groups and attack types."""
    [(task, entries)] = by_task([shareable(results)])
    tables = [overview(task, entries)]
    for entry in entries:
        attacks = {name: {"apcer": rate} for name, rate in entry.figures["apcer_by_attack"].items()}
        for kind, rows in (("Group", entry.figures["groups"]), ("Attack", attacks)):
            if len(rows) > 1:
                tables.append(_breakdown(entry, kind, rows))
    return tables


def _shareable_figures(task: Task, figures: Figures) -> dict[str, Any]:
    groups = _labelled(figures.get("groups", {}), PUBLISHED_GROUPS, "group")
    attacks = _labelled(figures.get("apcer_by_attack", {}), CLASS_WORDS, "attack")
    return headline_numbers(task, figures) | {
        "groups": {
            name: _numbers(one, ["accuracy"]) | headline_numbers(task, one) for name, one in groups.items()
        },
        "apcer_by_attack": _numbers(attacks, attacks),
        "fpr": {
            grouping: {target: _numbers(one or {}, ["bias"]) for target, one in targets.items()}
            for grouping, targets in figures.get("fpr", {}).items()
        },
    }


def _numbers(figures: Figures, keys: Iterable[str]) -> dict[str, float]:
    return {key: figures[key] for key in keys if isinstance(figures.get(key), int | float)}


def _labelled(named: Mapping[str, Any], known: Collection[str], noun: str) -> dict[str, Any]:
    return {name if name in known else f"{noun} {n}": one for n, (name, one) in enumerate(named.items(), 1)}


def _breakdown(entry: Entry, kind: str, rows: Mapping[str, Figures]) -> Table:
    keys = list(dict.fromkeys(key for row in rows.values() for key in row))
    body: list[list[TableValue]] = [
        [name, *(figure(row, key, digits=3 if key == "fmr" else 2) for key in keys)]
        for name, row in rows.items()
    ]
    title = titled(f"{entry.label}: by {kind.lower()} (rates in %)", [entry])
    return Table(title, [kind, *keys], body, [NUMBERED])

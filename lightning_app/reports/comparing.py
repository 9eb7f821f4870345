"""Two runs, audits or score files, compared on the samples that both scored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from lightning_app.errors import CommandError
from lightning_app.reports.entries import caveat_labels, caveats
from lightning_app.reports.score_files import fitting_tasks, given_threshold, read_all_columns, read_scores
from lightning_app.runs.folder import Run
from lightning_app.runs.records import Results
from lightning_app.tasks import RECOGNITION, TASKS, Task
from modules.metrics.alignment import aligned
from modules.metrics.comparison import System, paired_differences
from modules.metrics.thresholds import Threshold

BY_POSITION = "The samples are not named in both, so rows are matched by position."
NO_THRESHOLD = "none. Pass --dev or --threshold. Any groups are judged at the EER threshold (target-tuned)."


@dataclass(frozen=True)
class Side:
    """A folder with metrics.json, which holds its thresholds, or a score file with what was said of it."""

    path: Path
    dev: Path | None = None
    threshold: float | None = None
    higher_is: str | None = None


class Comparison(NamedTuple):
    a: str
    b: str
    task: str
    labels: list[str]  # such as synthetic
    notes: list[str]
    test_sets: dict[str, dict[str, Any]]  # each with `differences`, `interval_method` and `notes`


class _Scores(NamedTuple):
    side: Side
    file: Path
    table: pd.DataFrame
    threshold: Threshold | None


def compare(a: Side, b: Side, task: Task | None = None) -> Comparison:
    """Without `task`, a folder or the score files' own words and columns tell it."""
    results = [_results(side) for side in (a, b)]
    known = [own for own in results if own]
    tasks = {TASKS[own.task] for own in known} | ({task} if task else set())
    _refuse_several(tasks, a, b)
    names, notes = _test_sets(a, b, *results)
    test_sets = {}
    for pair in names:
        first, second = map(_scores, (a, b), results, pair)
        if not task:
            tasks |= fitting_tasks(first.table) | fitting_tasks(second.table)
        _refuse_several(tasks, a, b)
        task = next(iter(tasks), RECOGNITION)  # a bare 1 and 0 is how verification files are labelled
        test_sets[" / ".join(dict.fromkeys(pair))] = _compared(task, first, second)
    assert task
    notes += dict.fromkeys(caveat.note for own in known for caveat in caveats(own))
    return Comparison(str(a.path), str(b.path), task.name, caveat_labels(known), notes, test_sets)


def _results(side: Side) -> Results | None:
    if not side.path.exists():
        raise CommandError(f"{side.path} does not exist. Name a run, an audit's folder or a score file.")
    if side.path.is_file():
        return None
    if side != Side(side.path):
        raise CommandError(
            f"{side.path} has its own thresholds. --dev, --threshold and --higher_is are for two score files."
        )
    return Run(side.path).results


def _test_sets(
    a: Side, b: Side, first: Results | None, second: Results | None
) -> tuple[list[tuple[str, str]], list[str]]:
    """The names of the sets to compare, and a note on those left over. Two lone sets may differ in name."""
    of_a, of_b = (
        list(results.test_sets) if results else [side.path.stem.removeprefix("test_")]
        for side, results in ((a, first), (b, second))
    )
    if len(of_a) == len(of_b) == 1:
        return [(of_a[0], of_b[0])], []
    if not (shared := [name for name in of_a if name in of_b]):
        raise CommandError(
            f"{a.path} ({', '.join(of_a)}) and {b.path} ({', '.join(of_b)}) share no test set. "
            "Test both on the same data, or name two score files."
        )
    others = sorted({*of_a} ^ {*of_b})
    return [(name, name) for name in shared], [f"Only one has {', '.join(others)}."] if others else []


def _scores(side: Side, results: Results | None, test_set: str) -> _Scores:
    file, threshold = side.path, given_threshold(side.threshold)
    if results:
        file, figures = Run(side.path).test_scores(test_set), results.test_sets[test_set]
        if figures.get("threshold") is not None:
            threshold = Threshold(figures["threshold"], figures["threshold_source"])
    return _Scores(side, file, read_all_columns(file), threshold)


def _refuse_several(tasks: set[Task], a: Side, b: Side) -> None:
    if len(tasks) > 1:
        raise CommandError(
            f"{a.path} and {b.path} seem to hold scores of different tasks, liveness and recognition. "
            "Compare two of one task. If they are, name it with --kind."
        )


def _compared(task: Task, first: _Scores, second: _Scores) -> dict[str, Any]:
    *tables, by_name = aligned(first.table, second.table, task.layout, (str(first.file), str(second.file)))
    systems, notes = [], [] if by_name else [BY_POSITION]
    for letter, scores, table in zip("AB", (first, second), tables, strict=True):
        dev = read_scores(scores.side.dev, task.layout) if scores.side.dev else None
        direction = {"higher_is": scores.side.higher_is} if scores.side.higher_is else {}
        figures = task.measure(table, dev, threshold=scores.threshold, **direction)
        systems.append(System(table, figures))
        notes.append(f"{letter}'s threshold: {figures.get('threshold_source', NO_THRESHOLD)}")
        notes += [f"Warning for {letter}: {warning}" for warning in figures["warnings"]]
    keys = [metric.key for metric in task.metrics]
    return paired_differences(systems[0], systems[1], keys, task.estimates) | {"notes": notes}

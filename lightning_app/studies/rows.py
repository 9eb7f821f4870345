"""A study's results, one row for each protocol, test set and variant."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lightning_app.reports.entries import Entry
from lightning_app.runs.records import Results
from lightning_app.studies.cells import Cell
from lightning_app.studies.measures import Difference, Summary, flat_figures, paired_by_seed, summarised
from lightning_app.studies.plan import Plan


class Row(NamedTuple):
    variant: str
    protocol: str
    test_set: str  # empty while nothing is known of it
    runs: list[tuple[Cell, Entry]]  # those in the figures
    planned: int
    figures: dict[str, Summary]
    paper: dict[str, Any]
    differences: dict[str, Difference]  # from the study's first variant

    def of_seed(self, key: str, seed: int) -> float | None:
        return self.figures[key]["by_seed"].get(seed) if key in self.figures else None

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"runs": [cell.name for cell, _ in self.runs]}


def study_rows(plan: Plan, shown: Callable[[Results], Results] = lambda results: results) -> list[Row]:
    grouped: dict[tuple[str, str], dict[int, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in plan.cells:
        if not cell.is_auxiliary:
            grouped[cell.protocol, cell.variant][cell.seed].append(cell)
    rows = [row for seeds in grouped.values() for row in _rows(plan, list(seeds.values()), shown)]
    first = next(iter(plan.study.variants))
    baselines = {(row.protocol, row.test_set): row.figures for row in rows if row.variant == first}
    for row in rows:
        if row.variant != first:
            row.differences.update(
                paired_by_seed(baselines.get((row.protocol, row.test_set), {}), row.figures)
            )
    return rows


def _rows(plan: Plan, seeds: Sequence[list[Cell]], shown: Callable[[Results], Results]) -> list[Row]:
    """A seed counts only with all of its folds: a mean of the easier ones would flatter."""
    first = seeds[0][0]
    whole = [
        {cell: shown(cell.run.results) for cell in folds} for folds in seeds if all(map(plan.finished, folds))
    ]
    tested = [results.test_sets for folds in whole for results in folds.values()]
    names = [name for name in tested[0] if all(name in sets for sets in tested)] if tested else []
    paper = plan.study.paper.get(first.protocol, {}).get(first.variant, {})
    label = " / ".join(filter(None, [first.variant, first.protocol]))
    rows = []
    for name in names or plan.test_sets.get(first) or [""]:
        counted = whole if names else []
        runs = [
            (cell, Entry(label, results, name, results.test_sets[name]))
            for folds in counted
            for cell, results in folds.items()
        ]
        by_seed = defaultdict(list)
        for cell, entry in runs:
            by_seed[cell.seed].append(flat_figures(plan.task, entry.figures))
        figures = summarised(by_seed)
        rows.append(
            Row(first.variant, first.protocol, name, runs, len(seeds) * len(seeds[0]), figures, paper, {})
        )
    return rows

"""A study's tables: our mean and spread, beside the paper's figure where one is known."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lightning_app.reports.entries import TARGET_TUNED, Entry, general_notes, notes_by_entry, titled
from lightning_app.reports.tables import Table, TableValue
from lightning_app.reports.verification_tables import GROUPINGS
from lightning_app.studies.differences import difference_table
from lightning_app.studies.folder import abridged
from lightning_app.studies.measures import COSTS, Summary, family, flat_figures, shown_keys, shown_metrics
from lightning_app.studies.plan import Plan
from lightning_app.studies.rows import Row
from lightning_app.tasks import Metric
from modules.networks.costs import CONVENTION

Costs = Mapping[str, Mapping[str, Any]]  # by variant


def study_tables(plan: Plan, rows: Sequence[Row], costs: Costs) -> list[Table]:
    by_title: dict[str, list[Row]] = {}
    for row in rows:
        apart = row.test_set and not plan.task.test_sets_are_alike
        by_title.setdefault(f"{plan.study.title}: {row.test_set}" if apart else plan.study.title, []).append(
            row
        )
    views = [
        (heading, own, metrics)
        for title, own in by_title.items()
        for heading, metrics in _views(plan, title, own)
    ]
    tables = [_table(plan, *view) for view in views]
    if costs:
        tables.append(_cost_table(plan, rows, costs))
    return tables + [table for view in views if (table := difference_table(plan, *view))]


def run_table(plan: Plan, rows: Sequence[Row]) -> Table:
    """Every figure of every counted run, for a reader's own statistics."""
    runs = [(cell, entry, flat_figures(plan.task, entry.figures)) for row in rows for cell, entry in row.runs]
    names = list(dict.fromkeys(name for _, _, figures in runs for name in figures))
    body: list[list[TableValue]] = [
        [cell.variant, cell.fold or entry.run.protocol, entry.test_set, cell.seed, *map(figures.get, names)]
        for cell, entry, figures in runs
    ]
    title = titled(f"{plan.study.title}: each run", (entry for _, entry, _ in runs))
    tuned = ", ".join(metric.key for metric in plan.task.metrics if metric.target_tuned)
    return Table(
        title, ["variant", "protocol", "test_set", "seed", *names], body, [f"Target-tuned: {tuned}."]
    )


def _views(plan: Plan, title: str, rows: Sequence[Row]) -> Iterator[tuple[str, list[Metric]]]:
    """The title and metrics of each table of these rows."""
    present = list(dict.fromkeys(name for row in rows for name in row.figures))
    yield f"{title} ({plan.task.units})", shown_metrics(plan.study, plan.task, present)
    seen = []
    for grouping in ("same_group", "first_image") if "bias" in shown_keys(plan.study, plan.task) else ():
        targets = family(present, f"bias/{grouping}/", 3)
        figures = [[row.figures.get(target.key) for target in targets] for row in rows]
        if targets and figures not in seen:  # the two are the same where no pair crosses groups
            yield f"{title}, bias at each global FPR; {GROUPINGS[grouping]}", targets
            seen.append(figures)


def _table(plan: Plan, title: str, rows: Sequence[Row], metrics: Sequence[Metric]) -> Table:
    several_sets = len({(row.protocol, row.variant) for row in rows}) < len(rows)
    columns: list[tuple[str, list[TableValue]]] = [("Variant", [row.variant for row in rows])]
    if plan.study.protocols:
        columns.append(("Protocol", [row.protocol for row in rows]))
    if several_sets:
        columns.append(("Test set", [row.test_set for row in rows]))
    columns.append(("Runs", [f"{len(row.runs)}/{row.planned}" for row in rows]))
    doubts = _doubts(plan, rows)
    quoted = [metric for metric in metrics if any(metric.key in row.paper for row in rows)]
    for metric in metrics:
        columns.append(
            (metric.column, [_mean_and_spread(row.figures.get(metric.key), metric) for row in rows])
        )
        if metric in quoted:
            mark = "†" if doubts else ""
            columns.append((f"Paper {metric.column}{mark}", [_quoted(row.paper, metric.key) for row in rows]))

    notes = [f"† Not comparable with ours: {'; '.join(doubts)}."] if quoted and doubts else []
    if any(metric.target_tuned for metric in metrics):
        notes.append(TARGET_TUNED)
    notes += _spread_notes(plan, rows) + _run_notes(rows) + plan.study.notes
    entries = [entry for row in rows for _, entry in row.runs]
    body = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return Table(titled(title, entries), [name for name, _ in columns], body, notes)


def _cost_table(plan: Plan, rows: Sequence[Row], costs: Costs) -> Table:
    papers = {row.variant: row.paper for row in rows if row.paper.keys() & COSTS}
    quotes = bool(papers)
    columns = ["Variant"]
    body: list[list[TableValue]] = [[name] for name in costs]
    for name, heading in COSTS.items():
        columns += [heading, f"Paper {heading}†"] if quotes else [heading]
        for line, variant in zip(body, costs, strict=True):
            line += [costs[variant][name], *([_quoted(papers.get(variant, {}), name)] if quotes else [])]
    hardware = "; ".join(dict.fromkeys(cost["hardware"] for cost in costs.values()))
    notes = [CONVENTION, f"FPS was measured on {hardware}."]
    if quotes:
        notes.append("† Not comparable with ours: the paper states neither its counter nor its hardware.")
    return Table(f"{plan.study.title}: cost of inference", columns, body, notes)


def _doubts(plan: Plan, rows: Sequence[Row]) -> list[str]:
    """Why our figures cannot be set against the paper's."""
    runs = [entry.run for row in rows for _, entry in row.runs]
    doubts = []
    if plan.task.published_metrics and not (runs and all(run.as_published for run in runs)):
        doubts.append("the paper selects on the test set and scores frames (--as_published does so too)")
    if any(run.synthetic or run.trained_on_synthetic for run in runs):
        doubts.append("our data is synthetic")
    if plan.departures:
        doubts.append(f"the recipe was changed in {abridged(plan.departures)}")
    return doubts


def _spread_notes(plan: Plan, rows: Sequence[Row]) -> list[str]:
    folded = [name for name, folds in plan.study.protocols.items() if len(folds) > 1]
    seeds = ", ".join(map(str, plan.study.seeds))
    if len(plan.study.seeds) > 1:
        notes = [f"Mean ± sample standard deviation over seeds {seeds}."]
    else:
        notes = [f"One seed ({seeds}), so differences may be chance. --seeds 0 1 2 gives the spread."]
    if folded:
        notes.append(f"For {', '.join(folded)}, ± is over the folds, each first averaged over the seeds.")
    if any(len(row.runs) < row.planned for row in rows):
        notes.append("Some runs have no result. A seed counts only where all of its folds have one.")
    return notes


def _run_notes(rows: Sequence[Row]) -> list[str]:
    """Each row's notes, whichever of its runs they come from."""
    notes: dict[str, list[str]] = {}
    leaders: dict[str, Entry] = {}
    for entry in (entry for row in rows for _, entry in row.runs):
        leaders.setdefault(entry.label, entry)
        notes.setdefault(entry.label, []).extend(general_notes(entry))
    return notes_by_entry(list(leaders.values()), lambda entry: notes[entry.label])


def _mean_and_spread(figure: Summary | None, metric: Metric) -> TableValue:
    if figure is None:
        return None
    spread = figure["std_seeds"] if figure["std_folds"] is None else figure["std_folds"]
    return f"{figure['mean']:.{metric.digits}f}" + (
        "" if spread is None else f" ± {spread:.{metric.digits}f}"
    )


def _quoted(paper: Mapping[str, Any], name: str) -> TableValue:
    value = paper.get(name)
    return "" if value is None else value if isinstance(value, float) else str(value)

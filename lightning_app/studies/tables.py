"""A study's tables: our mean and spread, beside the paper's figure where one is known."""

from collections.abc import Mapping, Sequence
from typing import Any

from lightning_app.reports.entries import TARGET_TUNED, Entry, general_notes, notes_by_entry, titled
from lightning_app.reports.tables import Cell, Table
from lightning_app.reports.verification_tables import GROUPINGS
from lightning_app.studies.costs import CONVENTION
from lightning_app.studies.folder import abridged
from lightning_app.studies.measures import COSTS, HEADINGS, flat_figures, shown_metrics
from lightning_app.studies.plan import Plan
from lightning_app.studies.rows import Row

Costs = Mapping[str, Mapping[str, Any]]  # by variant


def study_tables(plan: Plan, rows: Sequence[Row], costs: Costs) -> list[Table]:
    title, shown = plan.study.title, shown_metrics(plan.study, plan.task)
    if plan.task == "liveness":
        tables = [_table(plan, f"{title} (%)", rows, {name: HEADINGS[plan.task][name] for name in shown})]
    else:  # RFW and BFW have other groups, and measure other things
        tables = []
        for name in dict.fromkeys(row.test_set for row in rows):
            own = [row for row in rows if row.test_set == name]
            tables += _recognition_tables(plan, ": ".join(filter(None, [title, name])), own, shown)
    return tables + ([_cost_table(plan, rows, costs)] if costs else [])


def run_table(plan: Plan, rows: Sequence[Row]) -> Table:
    """Every figure of every counted run, for a reader's own statistics."""
    runs = [(cell, entry, flat_figures(plan.task, entry.figures)) for row in rows for cell, entry in row.runs]
    names = list(dict.fromkeys(name for _, _, figures in runs for name in figures))
    body: list[list[Cell]] = [
        [
            cell.variant,
            cell.fold or entry.run["protocol"],
            entry.test_set,
            cell.seed,
            *map(figures.get, names),
        ]
        for cell, entry, figures in runs
    ]
    title = titled(f"{plan.study.title}: each run", (entry for _, entry, _ in runs))
    return Table(
        title,
        ["variant", "protocol", "test_set", "seed", *names],
        body,
        ["eer and min_hter are target-tuned."],
    )


def _recognition_tables(plan: Plan, title: str, rows: Sequence[Row], shown: Sequence[str]) -> list[Table]:
    present = list(dict.fromkeys(name for row in rows for name in row.figures))
    headings: dict[str, str] = {}
    for metric in shown:
        if metric == "accuracy":
            headings |= {name: name.partition("/")[2] for name in present if name.startswith("accuracy/")}
        elif metric != "bias":
            headings[metric] = HEADINGS[plan.task][metric]
    tables = [_table(plan, f"{title} (%; SER is a ratio)", rows, headings)]
    seen = []
    for grouping in ("same_group", "first_image") if "bias" in shown else ():
        targets = {name: name.rpartition("/")[2] for name in present if name.startswith(f"bias/{grouping}/")}
        figures = [[row.figures.get(name) for name in targets] for row in rows]
        if targets and figures not in seen:  # the two are the same where no pair crosses groups
            tables.append(
                _table(plan, f"{title}, bias at each global FPR; {GROUPINGS[grouping]}", rows, targets, 3)
            )
            seen.append(figures)
    return tables


def _table(
    plan: Plan, title: str, rows: Sequence[Row], headings: Mapping[str, str], digits: int = 2
) -> Table:
    several_sets = len({(row.protocol, row.variant) for row in rows}) < len(rows)
    columns: list[tuple[str, list[Cell]]] = [("Variant", [row.variant for row in rows])]
    if plan.study.protocols:
        columns.append(("Protocol", [row.protocol for row in rows]))
    if several_sets:
        columns.append(("Test set", [row.test_set for row in rows]))
    columns.append(("Runs", [f"{len(row.runs)}/{row.planned}" for row in rows]))
    doubts, quotes = _doubts(plan, rows), False
    for name, heading in headings.items():
        columns.append((heading, [_mean_and_spread(row.figures.get(name), digits) for row in rows]))
        if any(name in row.paper for row in rows):
            quotes = True
            columns.append(
                (f"Paper {heading}" + "†" * bool(doubts), [_quoted(row.paper, name) for row in rows])
            )

    notes = [f"† Not comparable with ours: {'; '.join(doubts)}."] if quotes and doubts else []
    notes += [TARGET_TUNED] * any(heading.endswith("*") for heading in headings.values())
    notes += _spread_notes(plan, rows) + _run_notes(rows) + plan.study.notes
    entries = [entry for row in rows for _, entry in row.runs]
    body = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    return Table(titled(title, entries), [name for name, _ in columns], body, notes)


def _cost_table(plan: Plan, rows: Sequence[Row], costs: Costs) -> Table:
    papers = {row.variant: row.paper for row in rows if row.paper.keys() & COSTS}
    quotes = bool(papers)
    columns = ["Variant"]
    body: list[list[Cell]] = [[name] for name in costs]
    for name, heading in COSTS.items():
        columns += [heading, f"Paper {heading}†"] if quotes else [heading]
        for line, variant in zip(body, costs, strict=True):
            line += [costs[variant][name], *([_quoted(papers.get(variant, {}), name)] if quotes else [])]
    hardware = "; ".join(dict.fromkeys(cost["hardware"] for cost in costs.values()))
    notes = [CONVENTION, f"FPS was measured on {hardware}."]
    notes += ["† Not comparable with ours: the paper states neither its counter nor its hardware."] * quotes
    return Table(f"{plan.study.title}: cost of inference", columns, body, notes)


def _doubts(plan: Plan, rows: Sequence[Row]) -> list[str]:
    """Why our figures cannot be set against the paper's."""
    runs = [entry.run for row in rows for _, entry in row.runs]
    doubts = []
    if plan.task == "liveness" and not (runs and all(run["as_published"] for run in runs)):
        doubts.append("the paper selects on the test set and scores frames (--as_published does so too)")
    if any(run["synthetic"] for run in runs):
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


def _mean_and_spread(figure: Mapping[str, Any] | None, digits: int) -> Cell:
    if figure is None:
        return None
    spread = figure["std_seeds"] if figure["std_folds"] is None else figure["std_folds"]
    return f"{figure['mean']:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")


def _quoted(paper: Mapping[str, Any], name: str) -> Cell:
    value = paper.get(name)
    return "" if value is None else value if isinstance(value, float) else str(value)

"""Variants against each other across seeds: their differences from the first, and what the page charts."""

from collections.abc import Sequence

from lightning_app.reports.entries import TARGET_TUNED, signed, titled
from lightning_app.reports.seed_charts import SeedChart
from lightning_app.reports.tables import Table, TableValue
from lightning_app.studies.measures import shown_metrics
from lightning_app.studies.plan import Plan
from lightning_app.studies.rows import Row
from lightning_app.tasks import Metric

METHOD = (
    "Each variant minus the first, on the seeds that both have. Brackets are 95% t intervals of the mean "
    "over those seeds, so they need two. An interval that holds 0 may be chance."
)


def difference_table(plan: Plan, title: str, rows: Sequence[Row], metrics: Sequence[Metric]) -> Table | None:
    if not (rows := [row for row in rows if row.differences]):
        return None
    columns: dict[str, list[TableValue]] = {"Variant": [row.variant for row in rows]}
    if plan.study.protocols:
        columns["Protocol"] = [row.protocol for row in rows]
    if len({(row.protocol, row.variant) for row in rows}) < len(rows):
        columns["Test set"] = [row.test_set for row in rows]
    columns["Seeds"] = [max(change["seeds"] for change in row.differences.values()) for row in rows]
    body = [
        [*names, *(_cell(row, metric) for metric in metrics)]
        for row, *names in zip(rows, *columns.values(), strict=True)
    ]
    notes = [METHOD, TARGET_TUNED] if any(metric.target_tuned for metric in metrics) else [METHOD]
    entries = (entry for row in rows for _, entry in row.runs)
    title = titled(f"{title}: difference from {next(iter(plan.study.variants))}", entries)
    return Table(title, [*columns, *(metric.column for metric in metrics)], body, notes)


def seed_charts(plan: Plan, rows: Sequence[Row]) -> list[SeedChart]:
    """One for each protocol and test set on which several variants have results."""
    charts = []
    for place in dict.fromkeys((row.protocol, row.test_set) for row in rows):
        own = [row for row in rows if (row.protocol, row.test_set) == place and row.figures]
        panels = {
            metric.column: [[row.of_seed(metric.key, seed) for seed in plan.study.seeds] for row in own]
            for metric in shown_metrics(plan.study, plan.task, [])
            if any(metric.key in row.figures for row in own)
        }
        if len(own) > 1 and panels:
            title = titled(" / ".join(filter(None, place)), (entry for row in own for _, entry in row.runs))
            charts.append(SeedChart(title, [row.variant for row in own], list(plan.study.seeds), panels))
    return charts


def _cell(row: Row, metric: Metric) -> TableValue:
    change = row.differences.get(metric.key)
    return signed(change["mean"], change["interval"], metric.digits) if change else None

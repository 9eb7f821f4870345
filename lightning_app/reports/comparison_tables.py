"""The tables of `compare`."""

from collections.abc import Iterator, Sequence

from lightning_app.reports.comparing import Comparison
from lightning_app.reports.entries import TARGET_TUNED, signed
from lightning_app.reports.tables import Table, TableValue
from lightning_app.tasks import TASKS, Figures, Metric, Task

ACCURACY = Metric("accuracy", "Accuracy")
COLUMNS = ["A", "B", "B - A"]


def comparison_tables(comparison: Comparison) -> Iterator[Table]:
    task = TASKS[comparison.task]
    labels = f" [{', '.join(comparison.labels)}]" if comparison.labels else ""
    for name, result in comparison.test_sets.items():
        found = result["differences"]
        notes = [f"A is {comparison.a}, and B is {comparison.b}.", TARGET_TUNED, *comparison.notes]
        notes += [*result["notes"], result["interval_method"], "An interval that holds 0 may be chance."]
        title = f"{task.title} ({task.units}): {name}{labels}"
        yield Table(title, ["Measure", *COLUMNS], _rows(found, task.metrics), notes)
        if len(attacks := found.get("apcer_by_attack", {})) > 1:
            rows = _rows(attacks, [Metric(attack, attack) for attack in attacks])
            yield Table(f"{name}: APCER by attack type (%){labels}", ["Attack", *COLUMNS], rows)
        if len(groups := found.get("groups", {})) > 1:
            yield Table(
                f"{name}: by group (%){labels}", ["Group", "Measure", *COLUMNS], _by_group(groups, task)
            )


def _by_group(groups: Figures, task: Task) -> list[list[TableValue]]:
    metrics = [ACCURACY, *map(task.metric, task.errors)]
    return [[name, *row] for name, found in groups.items() for row in _rows(found, metrics)]


def _rows(found: Figures, metrics: Sequence[Metric]) -> list[list[TableValue]]:
    return [
        [
            metric.column,
            *(f"{change[side]:.{metric.digits}f}" for side in "ab"),
            signed(change["difference"], change["interval"], metric.digits),
        ]
        for metric in metrics
        if (change := found.get(metric.key))
    ]

"""The verification and fairness tables."""

from collections.abc import Iterable, Sequence

from lightning_app.reports.entries import (
    Entry,
    detection_columns,
    figure,
    lookup,
    notes_by_entry,
    out_of,
    threshold_note,
    threshold_text,
    titled,
)
from lightning_app.reports.tables import Table, TableValue
from lightning_app.tasks import RECOGNITION, Figures

GROUPINGS = {
    "first_image": "all impostor pairs, by the first image's group",
    "same_group": "impostor pairs within one group",
}


def detail_tables(entries: Sequence[Entry]) -> list[Table]:
    tables = [_shared_threshold(entries)]
    for entry in entries:
        tables += [_groups(entry), *_fpr_tables(entry)]
    return tables


def _shared_threshold(entries: Sequence[Entry]) -> Table:
    shown = [metric for metric in RECOGNITION.metrics if not metric.in_overview]
    rows = [
        [
            label,
            threshold_text(figures["threshold"]),
            *(figure(figures, m.key, digits=m.digits) for m in shown),
        ]
        for label, _, _, figures, _ in entries
    ]
    keys = [metric.key for metric in shown]
    notes = notes_by_entry(entries, lambda entry: threshold_note(entry) + _reasons(entry.figures, keys))
    return Table(
        titled("One threshold for all groups (rates in %)", entries),
        ["Test set", "Threshold", *(metric.column for metric in shown)],
        rows,
        [*notes, "Equal error rates give FDR 1, inequity rate 1 and GARBE 0."],
    )


def _groups(entry: Entry) -> Table:
    figures = entry.figures
    rows = [
        [
            name,
            figure(figures, "groups", name, "accuracy"),
            figure(figures, "groups", name, "fmr", digits=3),
            figure(figures, "groups", name, "fnmr"),
            out_of(group["errors"]["false_matches"], group["impostors"]),
            out_of(group["errors"]["false_non_matches"], group["genuine"]),
        ]
        for name, group in figures["groups"].items()
    ]
    return Table(
        titled(f"{entry.label}: by group (%)", [entry]),
        ["Group", "Accuracy", "FMR", "FNMR", "False matches", "False non-matches"],
        rows,
        [
            "Accuracy is cross-validated with each group's own thresholds, and weighs both classes equally.",
            "FMR and FNMR use the shared threshold. Impostor pairs across groups are in no group's row.",
            *_reasons(figures, ["groups."]),
        ],
    ).extended(detection_columns(entry) | _grid_column(figures))


def _grid_column(figures: Figures) -> dict[str, list[TableValue]]:
    values = [group.get("grid_accuracy") for group in figures["groups"].values()]
    return {"Accuracy on the published grid": values} if any(values) else {}


def _fpr_tables(entry: Entry) -> list[Table]:
    figures = entry.figures
    groupings = {name: targets for name, targets in figures["fpr"].items() if len(figures["groups"]) > 1}
    if groupings.get("same_group") == groupings.get("first_image"):  # no pair crosses groups, as in RFW
        groupings.pop("first_image", None)
    tables = []
    for grouping, targets in groupings.items():
        rows: list[list[TableValue]] = [
            [name, *(figure(targets, key, "groups", name, digits=4) for key in targets)]
            for name in figures["groups"]
        ]
        rows.append(["All groups", *(figure(targets, key, "overall", digits=4) for key in targets)])
        rows.append(["Bias (a ratio)", *(figure(targets, key, "bias", digits=3) for key in targets)])
        thresholds = (lookup(targets, key, "threshold") for key in targets)
        rows.append(
            ["Threshold", *(None if value is None else threshold_text(value) for value in thresholds)]
        )
        title = titled(f"{entry.label}: FPR (%) at each global FPR; {GROUPINGS[grouping]}", [entry])
        tables.append(Table(title, ["Group", *targets], rows, _reasons(figures, [f"fpr.{grouping}."])))
    return tables


def _reasons(figures: Figures, prefixes: Iterable[str]) -> list[str]:
    starts = tuple(prefixes)
    reasons = (reason for path, reason in figures["unsupported"].items() if path.startswith(starts))
    return [f"n/a: {reason}" for reason in dict.fromkeys(reasons)]

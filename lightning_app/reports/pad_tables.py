"""The anti-spoofing tables."""

from collections.abc import Sequence

from lightning_app.reports.entries import (
    TARGET_TUNED,
    Entry,
    detection_columns,
    figure,
    notes_by_entry,
    out_of,
    threshold_note,
    threshold_text,
    titled,
)
from lightning_app.reports.tables import Table, TableValue
from lightning_app.tasks import LIVENESS, Figures

COUNTS = ["Live rejected", "Attacks accepted"]


def detail_tables(entries: Sequence[Entry]) -> list[Table]:
    decided = [entry for entry in entries if "threshold" in entry.figures]
    tables = [_errors(decided)] if decided else []
    if typed := [entry for entry in decided if len(entry.figures["apcer_by_attack"]) > 1]:
        tables.append(_attack_types(typed))
    return tables + [_groups(entry) for entry in entries if "groups" in entry.figures]


def _errors(entries: Sequence[Entry]) -> Table:
    columns = [entries[0].label_heading, "Test set", "Threshold", *COUNTS, "No face"]
    rows = [
        [label, name, threshold_text(own["threshold"]), *_counts(own), len(own.get("unscored", []))]
        for label, _, name, own, _ in entries
    ]
    if not entries[0].run.protocol:  # a score file has no protocol, and knows nothing of missing faces
        columns, rows = columns[1:-1], [row[1:-1] for row in rows]
    return Table(
        titled("Errors at the threshold", entries), columns, rows, notes_by_entry(entries, threshold_note)
    )


def _attack_types(entries: Sequence[Entry]) -> Table:
    rows = [
        [label, name, figure(figures, "apcer_by_attack", name), out_of(count["accepted"], count["attacks"])]
        for label, _, _, figures, _ in entries
        for name, count in figures["errors"]["by_attack"].items()
    ]
    return Table(
        titled("APCER by attack type (%)", entries),
        [entries[0].label_heading, "Attack", "APCER", "Accepted"],
        rows,
    )


def _groups(entry: Entry) -> Table:
    keys = ("apcer", "apcer_pooled", "bpcer", "auc", "eer")
    rows = [
        [name, *(figure(entry.figures, "groups", name, key) for key in keys), *_counts(group)]
        for name, group in entry.figures["groups"].items()
    ]
    tuned = "Threshold: the test set's own EER threshold, so these rates are target-tuned."
    return Table(
        titled(f"{entry.label}: errors by group at one threshold (%)", [entry]),
        ["Group", *(LIVENESS.metric(key).column for key in keys), *COUNTS],
        rows,
        [*(threshold_note(entry) or [tuned]), TARGET_TUNED],
    ).extended(detection_columns(entry))


def _counts(figures: Figures) -> list[TableValue]:
    errors = figures["errors"]
    return [
        out_of(errors["live_rejected"], figures["live"]),
        out_of(errors["attacks_accepted"], figures["attacks"]),
    ]

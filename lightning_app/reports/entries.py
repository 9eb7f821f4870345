"""One test set of one run, as a table sees it, and the wording that both tasks' tables share."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from lightning_app.reports.tables import Cell

Figures = Mapping[str, Any]
TARGET_TUNED = "* Target-tuned: the threshold is picked on the test set itself, so the figure is optimistic."
# (label in titles, note, whether a run's metrics.json calls for them)
CAVEATS: list[tuple[str, str, Callable[[Figures], bool]]] = [
    (
        "synthetic",
        "Synthetic data: these figures say nothing about real faces.",
        lambda run: bool(run.get("synthetic")),
    ),
    (
        "as published",
        "As published: this follows the paper's evaluation, and a deployed model would not achieve it.",
        lambda run: bool(run.get("as_published")),
    ),
    (
        "selected on the target",
        "The checkpoint and threshold were selected on the target, so every figure is target-tuned.",
        lambda run: run.get("selected_on") == "target",
    ),
    (
        "frames scored",
        "Frames are scored one by one, not averaged per video.",
        lambda run: run.get("scored") == "frames",
    ),
]


class Entry(NamedTuple):
    label: str  # names its row
    run: Figures  # the whole metrics.json
    test_set: str
    figures: Figures


def entries_of(metrics: Sequence[Figures]) -> list[Entry]:
    """Rows are named by protocol, or by run where protocols repeat, and by test set where that helps."""
    protocols = [run.get("protocol") for run in metrics]
    key = "protocol" if len(set(protocols)) == len(protocols) else "run"
    entries = []
    for run in metrics:
        plain = run["task"] == "liveness" and len(run["test_sets"]) == 1 and key in run
        for name, figures in run["test_sets"].items():
            label = run[key] if plain else " / ".join(filter(None, [run.get(key), name]))
            entries.append(Entry(label, run, name, figures))
    return entries


def label_heading(entries: Sequence[Entry]) -> str:
    """The heading of the column that holds these entries' labels."""
    by_protocol = all(entry.label.startswith(entry.run.get("protocol", "")) for entry in entries)
    return "Test set" if "protocol" not in entries[0].run else "Protocol" if by_protocol else "Run"


def caveats(run: Figures) -> list[str]:
    return [label for label, _, applies in CAVEATS if applies(run)]


def titled(title: str, entries: Iterable[Entry]) -> str:
    labels = dict.fromkeys(label for entry in entries for label in caveats(entry.run))
    return f"{title} [{', '.join(labels)}]" if labels else title


def notes_by_entry(entries: Sequence[Entry], notes_of: Callable[[Entry], Iterable[str]]) -> list[str]:
    """Each distinct note once, naming its rows unless it holds for all."""
    holders: dict[str, list[str]] = {}
    for entry in entries:
        for note in dict.fromkeys(notes_of(entry)):
            holders.setdefault(note, []).append(entry.label)
    return [
        note if len(rows) == len(entries) else f"{', '.join(rows)}: {note}" for note, rows in holders.items()
    ]


def general_notes(entry: Entry) -> list[str]:
    """What a reader must know before trusting any of an entry's figures."""
    figures = entry.figures
    notes = [note for _, note, applies in CAVEATS if applies(entry.run)]
    notes += [f"Warning: {warning}" for warning in figures.get("warnings", [])]
    if unscored := figures.get("unscored"):
        labels = Counter(sample["label"] or "images" for sample in unscored)
        counts = ", ".join(f"{count:,} {label}" for label, count in labels.items())
        notes.append(f"Left out of the rates for want of a usable face: {counts}. metrics.json lists them.")
    return [*notes, *entry.run.get("notes", []), *figures.get("notes", []), *interval_note(entry)]


def interval_note(entry: Entry) -> list[str]:
    return [entry.figures["interval_method"]] if "interval_method" in entry.figures else []


def threshold_note(entry: Entry) -> list[str]:
    return [f"Threshold: {entry.figures['threshold_source']}"] if "threshold" in entry.figures else []


def figure(figures: Figures, *path: str, digits: int = 2) -> Cell:
    """The figure at `path`, followed by its interval if it has one."""
    value, interval = lookup(figures, *path), lookup(figures, "intervals", *path)
    if value is None or (not interval and digits == 2):
        return value
    return f"{value:.{digits}f}" + (
        f" [{interval[0]:.{digits}f}, {interval[1]:.{digits}f}]" if interval else ""
    )


def lookup(figures: Any, *path: str) -> Any:
    for key in path:
        figures = (figures or {}).get(key)
    return figures


def out_of(errors: int, total: int) -> str:
    return f"{errors:,} / {total:,}"


def threshold_text(value: float) -> str:
    """Six digits, or all of them for a probability that those would round to 1."""
    text = f"{value:.6g}"
    return repr(value) if text == "1" else text

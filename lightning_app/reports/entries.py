"""One test set of one run, as a table sees it, and the wording that both tasks' tables share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lightning_app.reports.tables import TableValue
from lightning_app.runs.records import Results
from lightning_app.tasks import TASKS, Figures, Metric

TARGET_TUNED = "* Target-tuned: the threshold is picked on the test set itself, so the figure is optimistic."


class Caveat(NamedTuple):
    label: str  # in titles
    note: str
    applies: Callable[[Results], bool]


CAVEATS = (
    Caveat(
        "synthetic", "Synthetic data: these figures say nothing about real faces.", lambda run: run.synthetic
    ),
    Caveat(
        "trained on synthetic data",
        "The test data is real, but the model was trained on synthetic data.",
        lambda run: run.trained_on_synthetic and not run.synthetic,
    ),
    Caveat(
        "as published",
        "As published: this follows the paper's evaluation, and a deployed model would not achieve it.",
        lambda run: run.as_published,
    ),
    Caveat(
        "selected on the target",
        "The checkpoint and threshold were selected on the target, so every figure is target-tuned.",
        lambda run: run.selected_on == "target",
    ),
    Caveat(
        "target-tuned",
        "The model has no threshold, so one was set on this data. The rates at it are optimistic.",
        lambda run: run.audit is not None and run.audit["target_tuned"],
    ),
    Caveat(
        "calibrated on this data",
        "The model's threshold was calibrated on this data, so the rates at it are optimistic.",
        lambda run: run.audit is not None and run.audit["calibrated_here"],
    ),
    Caveat(
        "frames scored",
        "Frames are scored one by one, not averaged per video.",
        lambda run: run.scored == "frames",
    ),
)


class Entry(NamedTuple):
    label: str  # names its row
    run: Results
    test_set: str
    figures: Figures
    label_heading: str = ""  # what the label names


def entries_of(runs: Sequence[Results]) -> list[Entry]:
    """Rows are named by protocol, or by run where protocols repeat, and by test set where that helps."""
    by_protocol = len({run.protocol for run in runs}) == len(runs)
    entries = []
    for run in runs:
        owner, heading = (run.protocol, "Protocol") if by_protocol else (run.run, "Run")
        for name, figures in run.test_sets.items():
            if not owner:
                entries.append(Entry(name, run, name, figures, "Test set"))
            elif TASKS[run.task].test_sets_are_alike and len(run.test_sets) == 1:
                entries.append(Entry(owner, run, name, figures, heading))
            else:
                entries.append(Entry(f"{owner} / {name}", run, name, figures, heading))
    return entries


def caveats(run: Results) -> list[Caveat]:
    return [caveat for caveat in CAVEATS if caveat.applies(run)]


def caveat_labels(runs: Iterable[Results]) -> list[str]:
    return list(dict.fromkeys(caveat.label for run in runs for caveat in caveats(run)))


def titled(title: str, entries: Iterable[Entry]) -> str:
    labels = caveat_labels(entry.run for entry in entries)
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
    notes = [caveat.note for caveat in caveats(entry.run)]
    notes += [f"Warning: {warning}" for warning in figures.get("warnings", [])]
    if unscored := figures.get("unscored"):
        labels = Counter(sample["label"] or "images" for sample in unscored)
        counts = ", ".join(f"{count:,} {label}" for label, count in labels.items())
        notes.append(f"Left out of the rates for want of a usable face: {counts}. metrics.json lists them.")
        key, metric = _with_undetected(entry)
        if figures.get(key) is not None:
            notes.append(f"With those counted as rejected, {metric.heading} is {figures[key]:.2f}.")
    return [*notes, *entry.run.notes, *figures.get("notes", []), *interval_note(entry)]


def detection_columns(entry: Entry) -> dict[str, list[TableValue]]:
    """For a table with a row for each group. A bare score file knows nothing of missing faces."""
    groups, (key, metric) = entry.figures["groups"].values(), _with_undetected(entry)
    columns: dict[str, list[TableValue]] = {}
    if any(subjects := [group.get("subjects") for group in groups]):
        columns["People"] = [f"{count:,}" if count else None for count in subjects]
    if entry.figures.get("refused"):
        columns["Refused"] = [f"{group.get('refused', 0):,}" for group in groups]
    if "undetected" not in entry.figures:
        return columns
    columns["No face"] = [out_of(group["undetected"], group["samples"]) for group in groups]
    if entry.figures["undetected"]:
        columns["Failure to detect"] = [group["failure_to_detect"] for group in groups]
        columns[f"{metric.heading} incl. no face"] = [group[key] for group in groups]
    return columns


def _with_undetected(entry: Entry) -> tuple[str, Metric]:
    """The key of the rejection rate that includes undetected faces, and the rate that does not."""
    task = TASKS[entry.run.task]
    return f"{task.errors[1]}_with_undetected", task.metric(task.errors[1])


def interval_note(entry: Entry) -> list[str]:
    return [entry.figures["interval_method"]] if "interval_method" in entry.figures else []


def threshold_note(entry: Entry) -> list[str]:
    return [f"Threshold: {entry.figures['threshold_source']}"] if "threshold" in entry.figures else []


def figure(figures: Figures, *path: str, digits: int = 2) -> TableValue:
    """The figure at `path`, followed by its interval if it has one."""
    value, interval = lookup(figures, *path), lookup(figures, "intervals", *path)
    if value is None or (not interval and digits == 2):
        return value
    return f"{value:.{digits}f}" + (
        f" [{interval[0]:.{digits}f}, {interval[1]:.{digits}f}]" if interval else ""
    )


def signed(change: float, interval: Sequence[float] | None, digits: int) -> str:
    text = f"{change:+z.{digits}f}"
    return f"{text} [{interval[0]:+z.{digits}f}, {interval[1]:+z.{digits}f}]" if interval else text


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

"""What an audit found, in sentences for a reader who is no specialist."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lightning_app.reports.drawing import shortened
from lightning_app.reports.entries import lookup, threshold_text
from lightning_app.reports.group_figures import compared_groups
from lightning_app.runs.records import Results
from lightning_app.tasks import TASKS, Figures, Task
from modules.metrics.gaps import Gap

NAMES_SHOWN = 3


class Words(NamedTuple):
    """For one error rate."""

    error: str
    verb: str
    trials: str


WORDS = {
    "fmr": Words("false matches", "wrongly matches", "pairs of different people"),
    "fnmr": Words("missed matches", "fails to match", "pairs of the same person"),
    "apcer_pooled": Words("accepted attacks", "accepts", "attacks"),
    "bpcer": Words("rejected live faces", "rejects", "live faces"),
}
UNNAMED_PEOPLE = (
    "The data does not say who is who, so every sample counts as another person. If people recur, the "
    "intervals are too narrow and a gap may be chance after all."
)


def findings(results: Results) -> list[str]:
    task, sets = TASKS[results.task], list(results.test_sets.values())
    grouped = [figures for figures in sets if figures.get("grouped_by")]
    main = (grouped or sets)[0]
    return [
        *_accuracy(results),
        *_verdict(task, grouped),
        *_overall(task, main),
        *(sentence for figures in grouped for sentence in _gaps(task, figures)),
        *_detection(task, main, grouped),
        *_too_small(task, grouped),
        *([UNNAMED_PEOPLE] if grouped and not main["by_subject"] else []),
    ]


def grouping_name(figures: Figures) -> str:
    return " and ".join(map(shortened, figures["grouped_by"]))


def rounded(value: float) -> str:
    """Two significant digits."""
    digits = max(0, 1 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:z.{digits}f}"


def _accuracy(results: Results) -> Iterator[str]:
    if results.accuracy is None:
        return
    name, figures = next(iter(results.test_sets.items()))
    interval = lookup(figures, "intervals", "ave")
    margin = f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    mean = ", as the mean of its groups" if len(figures["groups"]) > 1 else ""
    pairs = f"{figures['genuine'] + figures['impostors']:,} official pairs of {shortened(name)}"
    yield f"Accuracy is {results.accuracy:.2f}%{margin} on the {pairs}{mean}."


def _verdict(task: Task, grouped: Sequence[Figures]) -> Iterator[str]:
    gaps = [(rate, own, gap) for rate in task.errors for own in grouped if (gap := own["gaps"][rate])]
    worst: dict[str, list[str]] = {}  # each group's errors
    for rate in task.errors:
        clear = [(own, gap) for kind, own, gap in gaps if kind == rate and gap["clear"]]
        if clear:
            own, gap = max(clear, key=lambda found: found[1]["difference"])
            group = f"{_quoted(gap['higher'])} (by {grouping_name(own)})"
            worst.setdefault(group, []).append(WORDS[rate].error)
    if worst:
        named = ", and ".join(f"{group} for {' and '.join(errors)}" for group, errors in worst.items())
        yield f"The model's errors differ between groups. The worst group that the data can show is {named}."
    elif gaps:
        yield "No group is shown to fare worse than another: every gap below could be chance."
    elif grouped:
        yield "The groups cannot be compared: that takes two groups with enough people."


def _overall(task: Task, figures: Figures) -> Iterator[str]:
    if "threshold" not in figures:
        yield (
            f"At the point where both errors are equal, each is {rounded(figures['eer'])}% (target-tuned). "
            "For errors at a threshold, pass --dev or --threshold."
        )
        return
    threshold = threshold_text(figures["threshold"])
    text = f"Overall, at a threshold of {threshold}, the model {_errors(task, figures)}."
    if "genuine" in figures and figures["grouped_by"] and "scores" in figures:
        text += f" Both faces of each pair have the same {grouping_name(figures)}."
    if len(by_attack := figures.get("apcer_by_attack", {})) > 1:
        worst = max(by_attack, key=by_attack.__getitem__)
        text += f" Of the most successful attack, {_quoted(worst)}, it accepts {rounded(by_attack[worst])}%."
    if not all(lookup(figures, "intervals", rate) for rate in task.errors):
        text += " The data holds too few people to say how it does on others."
    yield text
    if refused := figures["refused"]:
        rows = (
            f"{sum(figures[key] for key in task.counts):,} {'pairs' if 'genuine' in figures else 'samples'}"
        )
        text = f"{refused:,} of {rows} were refused, as for a poor capture, and count as rejected."
        if rest := figures.get("without_refused"):
            text += f" Without them, it {_errors(task, rest)}."
        yield text


def _errors(task: Task, rates: Figures) -> str:
    return " and ".join(
        f"{WORDS[key].verb} {rounded(rates[key])}% of {WORDS[key].trials}" for key in task.errors
    )


def _gaps(task: Task, figures: Figures) -> Iterator[str]:
    for rate in task.errors:
        if gap := figures["gaps"][rate]:
            yield f"By {grouping_name(figures)}, {_gap(figures, rate, gap)}"


def _gap(figures: Figures, rate: str, gap: Gap) -> str:
    error, (low, high) = WORDS[rate].error, map(rounded, gap["interval"])
    higher, lower = (figures["groups"][name][rate] for name in (gap["higher"], gap["lower"]))
    if not higher:
        names = _judged(figures, rate)
        bound, name = max((lookup(figures, "intervals", "groups", name, rate)[1], name) for name in names)
        return (
            f"the groups that can be judged have no {error}, but the data cannot rule out a rate of up to "
            f"{rounded(bound)}% for {_quoted(name)}."
        )
    rates = (
        f"{error} are {rounded(higher)}% for {_quoted(gap['higher'])} and {rounded(lower)}% for "
        f"{_quoted(gap['lower'])}"
    )
    size = f"The gap of {rounded(gap['difference'])} points (95% interval {low} to {high})"
    if not gap["clear"]:
        return f"{rates}. {size} could be chance."
    ratio = f", {rounded(higher / lower)} times as many" if lower else ""
    return f"{rates}{ratio}. {size} is too large to be chance."


def _judged(figures: Figures, rate: str) -> list[str]:
    names = compared_groups(list(figures["groups"]))
    return [name for name in names if lookup(figures, "intervals", "groups", name, rate)]


def _detection(task: Task, main: Figures, grouped: Sequence[Figures]) -> Iterator[str]:
    if "undetected" not in main:  # a bare score file
        return
    if main["undetected"]:
        groups = [(name, group) for own in grouped[:1] for name, group in own["groups"].items()]
        share = f"{main['undetected']:,} of {main['samples']:,} samples"
        text = f"No face was found in {share} ({rounded(main['failure_to_detect'])}%)"
        if groups:
            name, group = max(groups, key=lambda item: item[1]["failure_to_detect"])
            text += f", most often for {_quoted(name)} ({group['undetected']:,} of {group['samples']:,})"
        rate = task.errors[1]
        yield (
            f"{text}. The rates above leave them out; with them, {WORDS[rate].error} are "
            f"{rounded(main[f'{rate}_with_undetected'])}%."
        )
    else:
        yield f"There were no failures to detect: each of the {main['samples']:,} samples has a face."


def _too_small(task: Task, grouped: Sequence[Figures]) -> Iterator[str]:
    small: dict[str, list[str]] = {}  # by what cannot be judged
    for figures in grouped:
        judged = {rate: _judged(figures, rate) for rate in task.errors}
        for name in compared_groups(list(figures["groups"])):
            if lacking := [WORDS[rate].error for rate in task.errors if name not in judged[rate]]:
                small.setdefault(" or ".join(lacking), []).append(name)
    for errors, names in small.items():
        shown = list(map(_quoted, names[:NAMES_SHOWN]))
        *first, last = shown + ([f"{len(names) - len(shown):,} more"] if len(names) > len(shown) else [])
        listed = f"{', '.join(first)} and {last}" if first else last
        yield f"The data is too small to judge {errors} for {listed}."
    gaps = [gap for figures in grouped for gap in figures["gaps"].values() if gap]
    if any(gap["difference"] and not gap["clear"] for gap in gaps):
        yield (
            "Where a gap could be chance, the groups are not shown to be equal: the data is too small to "
            "rule out anything within its interval."
        )


def _quoted(name: str) -> str:
    return f'"{shortened(name)}"'

"""Carrying the user's edits from one model card to the next. Cards are lists of lines."""

import re
from difflib import SequenceMatcher

KEPT_HEADING = "### Kept from the earlier card"
VERSION_1_TEST_NOTE = r"test: the scores that \`livefair test\` saved. They picked nothing."
VERSION_1_HEADER = "| Data | Scored by |"


def with_edits(written: list[str], edited: list[str], new: list[str]) -> list[str]:
    """`new`, changed as `written` was to give `edited`. Where both change a line, both versions stay."""
    (we_keep, we_add), (they_keep, they_add) = _changes(written, new), _changes(written, edited)
    lines = []
    for place in range(len(written) + 1):
        lines += we_add.get(place, []) + they_add.get(place, [])
        if place in we_keep and place in they_keep:
            lines.append(written[place])
    return lines


def with_leftovers(expected: list[str], edited: list[str], new: list[str]) -> list[str]:
    """For format version 1, which did not record its card: whatever is not `expected` goes at the end."""
    known = [_cells(line) for line in (*expected, VERSION_1_TEST_NOTE)]
    unknown = [line for line in edited if not any(_cells(line) <= cells for cells in known) or not line]
    text = "\n".join(line for line in unknown if not line.startswith(VERSION_1_HEADER))
    leftovers = re.sub(r"\n{3,}", "\n\n", text).strip("\n")
    return [*new, "", KEPT_HEADING, "", *leftovers.split("\n")] if leftovers else new


def _cells(line: str) -> set[str]:
    """Tables have gained columns since version 1."""
    return set(line.split("|"))


def _changes(before: list[str], after: list[str]) -> tuple[set[int], dict[int, list[str]]]:
    """The places in `before` that stay, and the lines that are added in front of each place."""
    kept: set[int] = set()
    added = {}
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        if kind == "equal":
            kept.update(range(start, end))
        else:
            added[end] = after[new_start:new_end]
    return kept, added

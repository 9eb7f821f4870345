"""Carrying the user's edits from one model card to the next. Cards are lists of lines."""

from difflib import SequenceMatcher

KEPT_HEADING = "### Kept from the earlier card"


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
    known = set(expected) - {""}
    leftovers = "\n".join(line for line in edited if line not in known).strip("\n")
    return [*new, "", KEPT_HEADING, "", *leftovers.split("\n")] if leftovers else new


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

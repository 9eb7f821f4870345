"""What the names of a user's folders say about the split, and about who is shown."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from datamodules.errors import DataError
from datamodules.sources.spelling import folded

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "devel", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# A recording, a date or a kind of file. The number is required, since Cam and Day are also names.
NOBODY = re.compile(
    r"(clip|video|vid|take|session|sess|seq|sequence|recording|rec|scene|shot|day|cam|camera|batch)[ _-]*\d+"
    r"|(19|20)\d\d([_.-]\d\d){2}(\D.*)?"
    r"|clips|videos?|frames|images?|imgs?|photos|pictures|stills|faces|crops|data|rgb|colou?r"
)


class Place(NamedTuple):
    """A folder of liveness samples: the other folders above and below the first that names a class."""

    above: Sequence[str]
    below: Sequence[str]
    is_live: bool


@lru_cache(maxsize=1024)
def names_nobody(name: str) -> bool:
    return bool(NOBODY.fullmatch(folded(name)))


def wrapper_depth(paths: Collection[Sequence[str]]) -> int:
    """How many folders all `paths` start with. Those say nothing about anyone."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def split_position(names: Sequence[str], wrapper: int) -> int | None:
    """Which folder marks the split: the first below the wrapper, as a later Dev or Val is a person."""
    for position in [*range(wrapper, len(names)), *reversed(range(wrapper))]:
        if folded(names[position]) in SPLITS:
            return position
    return None


def numbered_folder(names: Sequence[str], number: int) -> str:
    """The folder that `--subject_folder` means, or "" where there are too few."""
    return names[number - 1] if number <= len(names) else ""


def find_subjects(places: Mapping[str, Place]) -> dict[str, str]:
    """The person in each folder, or "": the outermost folder that may be one. Doubt is a `DataError`.

    The evidence: a person has both live and attack samples, and a recording or an instrument does not.
    """
    wrapper = wrapper_depth([place.above for place in places.values()])
    candidates = {
        folder: [name for name in [*place.above[wrapper:], *place.below] if not names_nobody(name)]
        for folder, place in places.items()
    }
    classes: dict[bool, set[str]] = {True: set(), False: set()}
    for folder, names in candidates.items():
        classes[places[folder].is_live].update(map(folded, names))
    in_both = classes[True] & classes[False]
    candidates = _without_instruments(candidates, in_both)
    several = {folder: names for folder, names in candidates.items() if len(names) > 1}
    outer_fits = any(folded(names[0]) in in_both for names in several.values())
    rivals = [folder for folder, names in several.items() if in_both.intersection(map(folded, names[1:]))]
    starts_above = [folder for folder, names in several.items() if names[0] in places[folder].above[wrapper:]]
    # Right below the class is the usual place, so a folder there wins a tie, and one above it does not.
    if starts_above and (rivals or not outer_fits):
        raise _ambiguous((rivals or starts_above)[0], places, several)
    if rivals and not outer_fits:
        raise _ambiguous(rivals[0], places, several)
    return {folder: names[0] if names else "" for folder, names in candidates.items()}


def _without_instruments(candidates: dict[str, list[str]], in_both: set[str]) -> dict[str, list[str]]:
    """Beside live/ann/, the person in replay/tablet/ann/ is ann, and tablet is nobody."""
    alone = {folded(names[0]) for names in candidates.values() if len(names) == 1}
    people = alone & in_both
    instruments = {
        folded(names[0]) for names in candidates.values() if people.intersection(map(folded, names[1:]))
    }
    instruments -= alone | in_both
    return {
        folder: [name for name in names if folded(name) not in instruments]
        for folder, names in candidates.items()
    }


def _ambiguous(folder: str, places: Mapping[str, Place], candidates: Mapping[str, list[str]]) -> DataError:
    names = [*places[folder].above, *places[folder].below]
    choices = " or ".join(f"{names.index(name) + 1} for {name}" for name in candidates[folder])
    return DataError(
        f"In {folder}/, more than one folder could name the person. Say which with --subject_folder: "
        f"{choices}. Or list the files in a labels.csv with a subject column."
    )

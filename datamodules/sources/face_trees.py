"""Trees of `<group>/<identity>/<image>`, as BUPT, RFW and BFW ship them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, ImageFile
from datamodules.sources.files import suffix
from datamodules.sources.records import Record, Skipped

RACES = ("African", "Asian", "Caucasian", "Indian")


def find_trees(
    source: Path, paths: Iterable[str], groups: Iterable[str]
) -> tuple[dict[str, list[Record]], list[Skipped]]:
    """The images among `paths`, by the folder that holds their group folders, and those in no such tree."""
    spelling = {group.lower(): group for group in groups}
    trees = defaultdict(list)
    skipped = []
    for path in paths:
        if suffix(path) not in IMAGE_SUFFIXES:
            continue
        root, folder, identity, name = f"///{path}".rsplit("/", 3)
        if group := spelling.get(folder.lower()):
            record = Record(f"{group}/{identity}/{name}", ImageFile(source / path), identity, group=group)
            trees[root.lstrip("/")].append(record)
        else:
            skipped.append(Skipped(path, "not in a <group>/<identity>/ folder"))
    return dict(trees), skipped


def only_one(source: Path, candidates: Iterable[str], what: str) -> str:
    first, *others = candidates
    if others:
        raise DataError(
            f"{source} holds more than one {what}: {first or '.'} and {others[0] or '.'}. "
            "Give a folder that holds only the one to prepare."
        )
    return first


def image_key(path: str) -> str:
    """An image's group, identity and name, however a list spells them and whatever its extension."""
    key = "/".join(path.replace("\\", "/").lower().split("/")[-3:])
    return key.removesuffix(suffix(key))


def positions_by_key(records: Iterable[Record]) -> dict[str, int]:
    return {image_key(record.sample): position for position, record in enumerate(records)}


def count_notes(found: Mapping[str, int], official: Mapping[str, int], what: str) -> list[str]:
    """How a copy's counts, by group, differ from the official ones."""
    differences = [
        f"{group} {found.get(group, 0):,} (official {count:,})"
        for group, count in official.items()
        if found.get(group, 0) != count
    ]
    return [f"This copy differs in its {what}: {', '.join(differences)}."] if differences else []

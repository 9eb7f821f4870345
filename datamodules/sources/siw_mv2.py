"""SiW-Mv2: `Live/*.mov` and `Spoof/<type>/*.mov`. Names do not say who is shown, so subjects are unknown."""

import re
from dataclasses import replace
from pathlib import Path

from datamodules.faces.media import Media
from datamodules.sources.files import named, read_lines, walk
from datamodules.sources.naming import FileNaming, Unfit, labelled
from datamodules.sources.records import FaceHint, Listing, Record

# By the first word of the type's folder.
ATTACKS = {"paper": "print", "silicone": "mask"} | {
    family: family for family in ("print", "replay", "mannequin", "mask", "makeup", "partial")
}


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    name, species = match[1], match[2] or ""
    attack = ATTACKS.get(species.partition("_")[0]) if species else ""
    if attack is None:
        raise Unfit(f"not in the folder of a known attack type: {species}")
    return labelled(name, media, "", attack, tags={"species": species})


NAMING = FileNaming(
    title="SiW-Mv2",
    example="Live/Live_1.mov or Spoof/Replay/Replay_1.mov",
    pattern=r"((?:live|spoof/([^/]+))/[^/]+)",
    describe=describe,
    counts={"": (785, 915)},
)


def read(source: Path) -> Listing:
    listing = NAMING.read(source)
    paths = walk(source, {".txt"})
    train: set[str] = set()
    test: set[str] = set()
    for split, names in (("train", train), ("test", test)):
        for kind in ("live", "all"):  # "all" lists the attacks
            for path in named(paths, f"{split}list_{kind}.txt")[:1]:
                names.update(line.lower() for _, line in read_lines(source / path))
                listing.lists.append(source / path)
    splits = dict.fromkeys(train - test, "train") | dict.fromkeys(test - train, "test")
    listing.records = [
        replace(record, split=splits.get(record.sample.rpartition("/")[2], "")) for record in listing.records
    ]
    if unsplit := sum(not record.split for record in listing.records):
        listing.notes.append(
            f"{unsplit} videos have no split: they are not in exactly one of the train and test lists."
        )
    return listing

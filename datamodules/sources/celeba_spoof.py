"""CelebA-Spoof: `Data/{train,test}/<subject>/{live,spoof}/<n>.jpg`, with attack types in `metas/`."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import IMAGE_SUFFIXES, ImageFile, Media
from datamodules.sources.files import named, read_text, walk
from datamodules.sources.hints import AnnotationFile, box
from datamodules.sources.naming import UNSPECIFIED, FileNaming, Unfit, labelled
from datamodules.sources.records import FaceHint, Listing, Record

STILLS = 625_537
BOX_GRID = 224
TYPE_POSITION = 40  # among an image's 44 attributes
FAMILIES = dict(enumerate(["", *["print"] * 3, *["paper_cut"] * 3, *["replay"] * 3, "mask"]))


def describe(match: re.Match[str], media: Media, hint: FaceHint | None, attacks: Mapping[str, str]) -> Record:
    name, split, subject, folder = match.groups()
    attack = attacks.get(name, UNSPECIFIED if folder == "spoof" else "")
    if (folder == "spoof") != bool(attack):
        raise Unfit("its folder and the label file disagree on whether it is live")
    return labelled(name, media, subject, attack, split=split, hint=hint)


NAMING = FileNaming(
    title="CelebA-Spoof",
    example="Data/train/1/live/000001.jpg",
    pattern=r"((train|test)/(\d+)/(live|spoof)/[^/]+)",
    describe=partial(describe, attacks={}),
    hint=lambda still: AnnotationFile(still, "_BB.txt", box, BOX_GRID),
    suffixes=IMAGE_SUFFIXES,
    media=ImageFile,
)


def read(source: Path) -> Listing:
    paths = walk(source, {".json"})
    # intra_test/, which has every image, sorts before protocol*/
    tables = [
        source / path for split in ("train", "test") for path in named(paths, f"{split}_label.json")[:1]
    ]
    attacks: dict[str, str] = {}
    for table in tables:
        attacks |= _read_attacks(table)
    listing = replace(NAMING, describe=partial(describe, attacks=attacks)).read(source)
    listing.lists += tables
    if len(listing.records) != STILLS:
        listing.notes.append(
            f"CelebA-Spoof: found {len(listing.records):,} stills; the usual count is {STILLS:,}."
        )
    if untyped := sum(record.attack == UNSPECIFIED for record in listing.records):
        listing.notes.append(
            f"{untyped:,} attacks have no type: metas/intra_test/*_label.json does not list them."
        )
    return listing


def _read_attacks(path: Path) -> dict[str, str]:
    try:
        return {
            "/".join(listed.lower().rpartition(".")[0].split("/")[-4:]): FAMILIES[attributes[TYPE_POSITION]]
            for listed, attributes in json.loads(read_text(path)).items()
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{path} does not map each image's path to its 44 attributes ({error!r:.80}). Download it again."
        ) from error

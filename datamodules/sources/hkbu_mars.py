"""HKBU-MARs. V1 and V1+: `s<session>/<subject>_<session>_<take>.mp4`. V2: `{real,attack}/<subject>/*.avi`."""

import re
from dataclasses import replace
from pathlib import Path

from datamodules.errors import DataError
from datamodules.faces.media import Media
from datamodules.sources.naming import FileNaming, count_notes, labelled
from datamodules.sources.records import FaceHint, Listing, Record

COUNTS = {"V1": (70, 40), "V1+": (120, 60), "V2": (504, 504)}
V1_SUBJECTS = 8


def describe(match: re.Match[str], media: Media, hint: FaceHint | None) -> Record:
    if match["label"]:
        sample = f"{match['label']}/{match['folder']}/{match['setting']}"
        attack = "mask" if match["label"] == "attack" else ""
        return labelled(sample, media, match["folder"], attack, tags={"version": "V2"})
    attack = "mask" if match["session"] == "03" else ""
    return labelled(match["name"], media, match["subject"], attack, tags={"version": "V1"})


NAMING = FileNaming(
    title="HKBU-MARs",
    example="s1/01_01_01.mp4 (V1) or real/01/01_01_01.avi (V2)",
    pattern=r"(?P<label>real|attack)/(?P<folder>\d\d)/(?P<setting>\d\d_\d\d)_\d\d?"
    r"|s[123]/(?P<name>(?P<subject>\d\d)_(?P<session>0[123])_\d\d)",
    describe=describe,
)


def read(source: Path) -> Listing:
    listing = NAMING.read(source)
    version, *others = {record.tags["version"] for record in listing.records if record.tags}
    if others:
        raise DataError(f"{source} holds both V1 and V2 of HKBU-MARs. Give the folder of one version.")
    if version == "V1" and any(int(record.subject) > V1_SUBJECTS for record in listing.records):
        version = "V1+"
        listing.records = [replace(record, tags={"version": version}) for record in listing.records]
    title = f"HKBU-MARs {version}"
    listing.notes += [f"This copy is {title}.", *count_notes(listing.records, {"": COUNTS[version]}, title)]
    return listing

"""PADISI-Face: one pickle of stills, and the ground-truth table that says who and what each one shows."""

import re
from pathlib import Path

from datamodules.errors import DataError
from datamodules.sources.files import find
from datamodules.sources.naming import Unfit, collect, count_notes, labelled, require_records
from datamodules.sources.padisi_stills import PadisiStill, Scratch
from datamodules.sources.records import Listing, Record
from datamodules.tables import read_table

TITLE = "PADISI-Face"
STILLS_FILE = "padisi_USC_FACE_preprocessed.bz2"
TABLE_FILE = "padisi_USC_FACE_ground_truth.csv"
NAME_COLUMNS = ["transaction_id", "trial_id", "trial_name"]
ATTACKS = {
    "01": "funny_eye",
    "02": "print",
    "03": "mannequin",
    "04": "mask",  # hard
    "05": "mask",  # plastic, clear or fabric
    "06": "makeup",
    "07": "mask",  # silicone
    "08": "paper_glasses",
    "09": "tattoo",
}


def read(source: Path) -> Listing:
    folder = source.parent if source.is_file() else source
    stills, table = source if source.is_file() else find(folder, STILLS_FILE), find(folder, TABLE_FILE)
    if not stills or not table:
        raise DataError(
            f"{folder} has no {TABLE_FILE if stills else STILLS_FILE}. {TITLE} needs the colour download, "
            f"{STILLS_FILE}, and beside it {TABLE_FILE} from the PADISI_USC_Dataset repository."
        )
    columns = read_table(table, [*NAME_COLUMNS, "ground_truth", "participant_id"])
    rows = {f"{table.name}, line {line}": row for line, row in columns.to_dict("index").items()}
    scratch = Scratch()

    def record(place: str) -> Record:
        row = rows[place]
        code = re.fullmatch(r"m00000|m5(0[1-9])\d\d", row["ground_truth"].lower())
        if not code:
            raise Unfit(f"unknown ground truth: {row['ground_truth']!r:.20}")
        name, category = "_".join(["ID", *(row[column] for column in NAME_COLUMNS)]), code[1] or ""
        return labelled(
            name,
            PadisiStill(stills, name, scratch),
            row["participant_id"],
            ATTACKS.get(category, ""),
            group=row.get("race", ""),
            tags={"category": category},
        )

    listing = collect(rows, record)
    listing.lists.append(table)
    require_records(listing, table, TITLE, "a row whose ground truth is m00000")
    listing.notes += count_notes(listing.records, {"": (1105, 924)}, TITLE)
    return listing

"""What a source reader returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from datamodules.faces.media import AlignedImage, Media

if TYPE_CHECKING:
    import pandas as pd

LIVE = "live"
ATTACK = "attack"
TEXT_COLUMNS = ("sample", "subject", "label", "attack", "group", "split")  # a record's, in the manifest
FILE_DIGEST = "file_digest"
MANIFEST_COLUMNS = (*TEXT_COLUMNS, "first_crop", "crops", "frames", "faceless_frames", "problem", FILE_DIGEST)


class FaceHint(Protocol):
    """Shipped annotations. They only choose among the detector's faces, and are read when needed."""

    def centre(self, frame: int, width: int, height: int) -> tuple[float, float] | None:
        """The (x, y) of a point inside the annotated face of a frame of this size, if there is one."""


@dataclass(frozen=True, slots=True)
class Record:
    """One video or still."""

    sample: str  # unique in its dataset, and independent of where the download lies
    media: Media | AlignedImage
    subject: str  # the person, or the identity to recognise; "" if unknown
    label: str = ""  # LIVE or ATTACK; "" in recognition sets
    attack: str = ""  # the family, such as "print", "replay" or "mask"; "" for live
    group: str = ""  # demographic group
    split: str = ""  # official split: "train", "dev" or "test"; "" if there is none
    tags: Mapping[str, str] | None = None  # further manifest columns, for protocols to filter on
    hint: FaceHint | None = None
    landmarks: tuple[float, ...] | None = None  # shipped x, y of five points, in the template's order


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass
class Listing:
    """A whole download. Records are in a fixed order, so that an interrupted `prepare` can go on."""

    records: list[Record]
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # such as how this copy differs from the official counts
    # Official verification pairs. Columns: a and b (positions in `records`), label (1 same person), fold.
    pairs: "pd.DataFrame | None" = None
    lists: list[Path] = field(default_factory=list)  # the files that were read beside the records' own

    def counts(self) -> dict[str, int]:
        subjects = len({record.subject for record in self.records} - {""})
        labels = Counter(record.label for record in self.records)
        if "" in labels:  # faces to recognise
            counts = {"images": len(self.records), "identities": subjects}
        else:
            counts = {LIVE: labels[LIVE], ATTACK: labels[ATTACK]}
        return counts | {"subjects": subjects, "skipped": len(self.skipped)}

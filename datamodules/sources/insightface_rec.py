"""A training set in insightface's form: train.rec and train.idx, with numbered identities and no groups."""

from pathlib import Path

import numpy as np

from datamodules.errors import DataError
from datamodules.sources.files import only_file
from datamodules.sources.recordio import RecordImage, find_index, list_images
from datamodules.sources.records import Listing, Record


def read(source: Path) -> Listing:
    rec = only_file(source, ".rec")
    index = find_index(rec)
    keys, offsets, labels = list_images(rec, index)
    numbered = np.isfinite(labels) & (labels >= 0) & (labels == np.floor(labels))
    if not numbered.all():
        raise DataError(
            f"{rec} has the label {labels[~numbered][0]:g}, which is no identity's number. "
            "Give a face recognition set, whose records start with their identity."
        )
    names = {label: str(int(label)) for label in np.unique(labels).tolist()}
    records = [
        Record(f"{names[label]}/{key}", RecordImage(rec, offset), names[label])
        for key, offset, label in zip(keys.tolist(), offsets.tolist(), labels.tolist(), strict=True)
    ]
    return Listing(records, lists=[index])

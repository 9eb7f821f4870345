"""Prepared own data that can be written again with changes. A person's pictures follow from their name."""

import shutil

import numpy as np

from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.records import Record
from datamodules.store_writer import write_store
from tests import tiny

STAFF = [f"staff{n}" for n in range(10)]
GUESTS = [f"guest{n}" for n in range(4)]
SPLITS = dict(zip(STAFF, ["train"] * 4 + ["dev"] * 2 + ["test"] * 4, strict=True))
SWAPPED = {who: {"train": "test", "test": "train"}.get(split, split) for who, split in SPLITS.items()}


def write_captures(
    folder, people, splits=None, inverted=(), looks=None, dataset="liveness_folder", named=True
):
    """`inverted` people have their labels exchanged. `looks` says whose pictures someone has."""
    samples = []
    for who in people:
        rng = np.random.default_rng(list((looks or {}).get(who, who).encode()))
        for kind in ("", "print"):
            label = ("attack", "print") if bool(kind) != (who in inverted) else ("live", "")
            subject = who if named else ""
            record = Record(
                f"{who}/{len(kind)}.avi", None, subject, *label, split=(splits or {}).get(who, "")
            )
            samples.append((record, [tiny.pattern(rng, kind) for _ in range(2)]))
    shutil.rmtree(folder, ignore_errors=True)
    write_store(folder, dataset, tiny.BOX, samples)


def write_photos(folder, people, looks=None, dataset="identity_folder"):
    samples = []
    for who in people:
        rng = np.random.default_rng(list((looks or {}).get(who, who).encode()))
        for n in range(3):
            record = Record(f"{who}/{n}.png", None, who, group="ab"[ord(who[-1]) % 2])
            samples.append((record, [rng.integers(256, size=(32, 32, 3), dtype=np.uint8)]))
    shutil.rmtree(folder, ignore_errors=True)
    write_store(folder, dataset, CropSettings("aligned", 32), samples)

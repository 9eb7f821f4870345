"""Holding identities out. A split depends on the names and the split seed, never on the run's seed."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.store import Store

NO_CROP = -1
UNKNOWN_GROUP = "unknown"
# These name people by Freebase id, so one name is one person across all of them.
SHARED_NAMES = frozenset({"bupt_balancedface", "bupt_globalface", "rfw"})
DEV_IMAGES_PER_IDENTITY = 10


def read_faces(stores: Sequence[Store]) -> pd.DataFrame:
    """One row per image, in the stores' order.

    Columns: store (its place in `stores`), row (in that store's manifest), crop (its number, or NO_CROP),
    subject, group, and identity (the subject, with its store's name where two stores could mean two people).
    """
    tables = []
    for number, store in enumerate(stores):
        manifest = store.manifest(["subject", "group", "first_crop", "crops"])
        prefix = "" if len(stores) == 1 or store.dataset in SHARED_NAMES else f"{store.name}/"
        tables.append(
            manifest[["subject", "group"]].assign(
                store=number,
                row=manifest.index,
                crop=manifest["first_crop"].where(manifest["crops"] > 0, NO_CROP),
                identity=prefix + manifest["subject"],
            )
        )
    faces = pd.concat(tables, ignore_index=True)
    if (faces["group"] != "").any():
        faces["group"] = faces["group"].mask(faces["group"] == "", UNKNOWN_GROUP)
    return faces


def with_face(faces: pd.DataFrame) -> pd.DataFrame:
    return faces[faces["crop"] != NO_CROP]


def shuffled_identities(faces: pd.DataFrame, seed: int, purpose: str) -> pd.DataFrame:
    """Each identity's first row, in an order that does not depend on the order of the rows."""
    people = faces.drop_duplicates("identity")
    names = people["subject"].tolist()
    keys = np.array([hashlib.sha256(f"{seed}/{purpose}/{name}".encode()).hexdigest()[:16] for name in names])
    return people.iloc[keys.argsort(kind="stable")]


def held_out_for_test(faces: pd.DataFrame, fraction: float, seed: int) -> pd.Series:
    """Which rows of one store are for testing. Images without a face count, so the detector has no say."""
    people = shuffled_identities(faces, seed, "test")
    return faces["identity"].isin(_share_of_each_group(people, max(2, round(fraction * len(people)))))


def training_and_dev(
    faces: pd.DataFrame, fraction: float, most: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The faces to train on, and a few of each identity that is held out of them for validation."""
    faces = with_face(faces)
    people = shuffled_identities(faces, seed, "dev")
    pairable = people[people["identity"].map(faces["identity"].value_counts()) > 1]
    count = max(2, min(most, round(fraction * len(pairable))))
    if len(pairable) < count or len(people) < count + 2:
        raise DataError(
            f"Only {len(people)} identities with a face are left to train on, {len(pairable)} of them with "
            f"two or more images. Validation takes {count} of those, and training needs 2 others. "
            "Add identities, or lower --data.test_fraction or --data.dev_fraction."
        )
    is_dev = faces["identity"].isin(_share_of_each_group(pairable, count))
    dev = faces[is_dev].sample(frac=1, random_state=seed).groupby("identity").head(DEV_IMAGES_PER_IDENTITY)
    return faces[~is_dev], dev.sort_index()


def _share_of_each_group(people: pd.DataFrame, count: int) -> pd.Series:
    """`count` identities: the first of each group, in proportion to its size."""
    groups = people.groupby("group")["identity"]
    depth = (groups.cumcount() + 0.5) / groups.transform("size")
    return people["identity"].iloc[depth.to_numpy().argsort(kind="stable")[:count]]

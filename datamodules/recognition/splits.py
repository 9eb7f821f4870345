"""Holding identities out. A split depends on the names and the split seed, never on the run's seed."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from datamodules.errors import DataError
from datamodules.fingerprints import SHARED_NAMES, Seen
from datamodules.overlap import of_role, of_seen_people
from datamodules.protocols.selection import Pool
from datamodules.store import Store

NO_CROP = -1
UNKNOWN_GROUP = "unknown"
DEV_IMAGES_PER_IDENTITY = 10


def read_faces(stores: Sequence[Store]) -> pd.DataFrame:
    """One row per image, in the stores' order.

    Columns: store (its place in `stores`), row (in that store's manifest), crop (its number, or NO_CROP),
    the manifest's subject, group, first_crop and crops, and identity (the subject, with its store's name
    where two stores could mean two people).
    """
    tables = []
    for number, store in enumerate(stores):
        manifest = store.manifest(["subject", "group", "first_crop", "crops"])
        prefix = "" if len(stores) == 1 or store.dataset in SHARED_NAMES else f"{store.name}/"
        tables.append(
            manifest.assign(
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


def pools_of(stores: Sequence[Store], faces: pd.DataFrame) -> list[Pool]:
    parts = (faces[faces["store"] == number] for number in range(len(stores)))
    return [Pool(store, rows.set_axis(rows["row"].array)) for store, rows in zip(stores, parts, strict=True)]


def faces_of(pools: Sequence[Pool]) -> pd.DataFrame:
    return pd.concat([rows for _, rows in pools], ignore_index=True)


def with_face(faces: pd.DataFrame) -> pd.DataFrame:
    return faces[faces["crop"] != NO_CROP]


def some_of_each(faces: pd.DataFrame, most: int, seed: int) -> pd.DataFrame:
    """Up to `most` random faces of each identity, in their original order."""
    return faces.sample(frac=1, random_state=seed).groupby("identity").head(most).sort_index()


def shuffled_identities(faces: pd.DataFrame, seed: int, purpose: str) -> pd.DataFrame:
    """Each identity's first row, in an order that does not depend on the order of the rows."""
    people = faces.drop_duplicates("identity")
    names = people["subject"].tolist()
    keys = np.array([hashlib.sha256(f"{seed}/{purpose}/{name}".encode()).hexdigest()[:16] for name in names])
    return people.iloc[keys.argsort(kind="stable")]


def held_out_for_test(store: Store, fraction: float, seed: int, seen: Seen) -> Pool:
    """Images without a face count, so the detector has no say."""
    faces = read_faces([store])
    people = shuffled_identities(faces, seed, "test")
    barred = _seen_identities([store], faces, seen)
    chosen = _share_of_each_group(people, max(2, round(fraction * len(people))), barred, "test")
    return Pool(store, faces[faces["identity"].isin(chosen)])


def training_and_dev(
    stores: Sequence[Store], faces: pd.DataFrame, fraction: float, most: int, seed: int, seen: Seen
) -> tuple[list[Pool], list[Pool]]:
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
    barred = _seen_identities(stores, faces, of_role(seen, "training"))
    is_dev = faces["identity"].isin(_share_of_each_group(pairable, count, barred, "dev"))
    dev = some_of_each(faces[is_dev], DEV_IMAGES_PER_IDENTITY, seed)
    return pools_of(stores, faces[~is_dev]), pools_of(stores, dev)


def _seen_identities(stores: Sequence[Store], faces: pd.DataFrame, seen: Seen) -> set[str]:
    pools = pools_of(stores, faces) if seen else []
    return {name for pool in pools for name in pool.rows["identity"][of_seen_people(seen, pool)].unique()}


def _share_of_each_group(people: pd.DataFrame, count: int, barred: set[str], purpose: str) -> pd.Series:
    """Up to `count` identities: the first of each group, in proportion to its size.

    The `barred` are passed over only once all are in order, so that a run finds its own split again.
    """
    groups = people.groupby("group")["identity"]
    depth = (groups.cumcount() + 0.5) / groups.transform("size")
    in_order = people["identity"].iloc[depth.to_numpy().argsort(kind="stable")]
    chosen = in_order[~in_order.isin(barred)].iloc[:count]
    if barred and len(chosen) < 2:
        raise DataError(
            f"The model has seen {len(barred):,} of the identities, leaving too few for a {purpose} set. "
            "Add other people. If only the names are the same, prepare them with another --name."
        )
    return chosen

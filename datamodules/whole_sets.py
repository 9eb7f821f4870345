"""Whole prepared datasets as input for an exported model, under no protocol."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.frames import evenly_spaced
from datamodules.groupings import groupings
from datamodules.liveness.scored_set import LivenessSet
from datamodules.protocols.protocol import require_classes
from datamodules.protocols.selection import Pool
from datamodules.recognition.pairs import dev_pairs
from datamodules.recognition.splits import read_faces, some_of_each, with_face
from datamodules.recognition.verification_set import Pairing, VerificationSet, verification_set
from datamodules.store import Store

IMAGES_PER_IDENTITY = 50  # genuine pairs grow with its square


def matching_store(folder: Path, task: str, crop: CropSettings) -> Store:
    """A prepared dataset whose faces are cut as a model cuts them."""
    store = Store(folder.resolve())
    if store.task != task:
        raise DataError(f"{folder} holds {store.task} data, and this is a {task} model.")
    store.require_crop(crop)
    return store


def some_faces(stores: Sequence[Store], count: int, size: int) -> np.ndarray:
    """Crops spread evenly over the stores."""
    totals = [int(store.manifest(["crops"])["crops"].sum()) for store in stores]
    share = -(-count // len(stores))
    picks = [
        (store, n) for store, total in zip(stores, totals, strict=True) for n in evenly_spaced(total, share)
    ]
    return np.stack([store.image(crop, size) for store, crop in picks])


def whole_set(store: Store, image_size: int, by: Sequence[str] = (), official: bool = True) -> EvaluationSet:
    """`by` names the columns whose crossing gives the groups, in place of the dataset's own.

    Identities are paired as the dev set's are, unless the dataset's `official` pairs serve.
    """
    groups = {"group": groupings(store, by)[-1].shown} if by else {}
    if store.task == "liveness":
        pools = [Pool(store, store.manifest().assign(**groups))]
        require_classes(pools, "calibration", "Prepare live and attack samples together, as one dataset.")
        return LivenessSet(store.name, pools, image_size, by_frame=False)
    if official and not by and store.pairs() is not None:
        return verification_set(store, image_size, Pairing())
    faces = read_faces([store]).assign(**groups)
    chosen = some_of_each(with_face(faces), IMAGES_PER_IDENTITY, seed=0)
    return VerificationSet(store.name, [store], faces, dev_pairs(chosen, 0), image_size)

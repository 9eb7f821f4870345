"""The sets that an audit scores: a dataset's official pairs, and all of it under each grouping."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.groupings import MOST_GROUPS, SMALLER_GROUPS, Grouping, groupings
from datamodules.liveness.scored_set import LivenessSet
from datamodules.protocols.protocol import require_classes
from datamodules.protocols.selection import Pool
from datamodules.recognition.pairs import pairs_within_groups
from datamodules.recognition.splits import read_faces, some_of_each, with_face
from datamodules.recognition.verification_set import Pairing, VerificationSet, verification_set
from datamodules.store import Store
from datamodules.whole_sets import IMAGES_PER_IDENTITY

MAX_NAME_LENGTH = 40  # of the columns' part in a file's name


class AuditSet(NamedTuple):
    scored: EvaluationSet
    grouped_by: tuple[str, ...] = ()
    official: bool = False


def audit_sets(store: Store, image_size: int, columns: Sequence[str]) -> tuple[list[AuditSet], list[str]]:
    """With notes on what was left out. The first set has the dataset's name."""
    sets, notes = [], []
    if store.pairs() is not None:
        sets.append(AuditSet(verification_set(store, image_size, Pairing()), official=True))
    build = {"liveness": _samples, "recognition": _pairs}[store.task]
    for grouping in groupings(store, columns):
        if sets and not grouping.columns:
            continue
        name = _set_name(store, grouping, [one.scored.name for one in sets])
        try:
            scored = build(name, store, grouping, image_size)
        except DataError as error:
            if len(grouping.columns) < 2:
                raise
            notes.append(f"The crossed groups are left out. {error}")
            continue
        if (pooled := grouping.groups.nunique() - MOST_GROUPS) > 0:
            scored.notes.append(f"Beyond the {MOST_GROUPS} largest groups, {pooled:,} form {SMALLER_GROUPS}.")
        sets.append(AuditSet(scored, grouping.columns))
    return sets, notes


def _set_name(store: Store, grouping: Grouping, taken: list[str]) -> str:
    if not taken:
        return store.name
    columns = re.sub(r"\W+", "_", "_and_".join(grouping.columns))[:MAX_NAME_LENGTH]
    name = f"{store.name}_by_{columns}"
    while name in taken:
        name += "_"
    return name


def _samples(name: str, store: Store, grouping: Grouping, image_size: int) -> EvaluationSet:
    pools = [Pool(store, store.manifest().assign(group=grouping.shown))]
    require_classes(pools, "audit", "Prepare live and attack samples together, as one dataset.")
    return LivenessSet(name, pools, image_size, by_frame=False)


def _pairs(name: str, store: Store, grouping: Grouping, image_size: int) -> EvaluationSet:
    faces = read_faces([store]).assign(group=grouping.groups)
    shown, official = faces.assign(group=grouping.shown), store.pairs()
    if official is not None and (faces["identity"] == "").any():  # only the pairs say who is who
        return VerificationSet(name, [store], shown, official, image_size, official=True)
    found = with_face(faces)
    chosen = some_of_each(found, IMAGES_PER_IDENTITY, seed=0)
    if grouping.columns:
        _require_pairs(chosen, store, grouping)
    if chosen.empty:
        raise DataError(f"No image in {store.folder} has a face.")
    scored = VerificationSet(name, [store], shown, pairs_within_groups(chosen, seed=0), image_size)
    if unused := len(found) - len(chosen):
        scored.notes.append(
            f"Pairs use at most {IMAGES_PER_IDENTITY} images of one person, which leaves out {unused:,}."
        )
    return scored


def _require_pairs(faces: pd.DataFrame, store: Store, grouping: Grouping) -> None:
    people = faces.drop_duplicates(["group", "identity"])
    needs = {
        "two images of one person": len(people) < len(faces),
        "two people": not people["group"].is_unique,
    }
    if lacking := [need for need, met in needs.items() if not met]:
        raise DataError(
            f"By {' and '.join(map(repr, grouping.columns))}, no group of {store.name} has {lacking[0]}, "
            "and a group's rates need such pairs. Group by a column that describes people."
        )

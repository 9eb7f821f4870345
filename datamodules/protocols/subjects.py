"""Dividing a dataset by subject, the same way in every run whatever its seed."""

import hashlib
from collections.abc import Iterable, Mapping

import pandas as pd

from datamodules.errors import DataError
from datamodules.fingerprints import Seen
from datamodules.overlap import of_role, of_seen_people
from datamodules.protocols.selection import Pool, missing_classes
from datamodules.sources.records import ATTACK, LIVE

DEV_SHARE = 1 / 5
NAME_A_DEV_SET = "name another prepared dataset as the dev set with --data.dev"


def shuffled(subjects: Iterable[str]) -> list[str]:
    """An arbitrary order that depends on the names alone, and on no library's generator."""
    return sorted(subjects, key=lambda subject: hashlib.sha256(subject.encode()).digest())


def subjects_of(rows: pd.DataFrame) -> set[str]:
    return set(rows["subject"].unique())


def held_out_datasets(pools: Mapping[str, Pool], seen: Seen) -> list[str]:
    """A fifth of several datasets that cannot be divided, passing over those `seen` in training."""
    trained = of_role(seen, "training")
    if not (free := [name for name, pool in pools.items() if not of_seen_people(trained, pool).any()]):
        raise DataError(f"The model was trained on all of {', '.join(pools)}. Add data, or {NAME_A_DEV_SET}.")
    return shuffled(free)[: max(1, round(len(pools) * DEV_SHARE))]


def hold_out(pool: Pool, seen: Seen = ()) -> tuple[Pool, Pool]:
    """Move a fifth of the subjects to a dev pool, leaving live and attack samples on both sides.

    People who were `seen` in training are passed over.
    """
    store, rows = pool
    if unknown := int((rows["subject"] == "").sum()):
        raise DataError(
            f"{store.name} has no dev split, and {unknown} of its samples have no subject, so people "
            f"cannot be held out of it. Give every sample a subject, or {NAME_A_DEV_SET}."
        )
    usable = rows[rows["crops"] > 0]
    live, attack = (subjects_of(usable[usable["label"] == label]) for label in (LIVE, ATTACK))
    both, live_only, attack_only = strata = [live & attack, live - attack, attack - live]
    counts = [round(len(stratum) * DEV_SHARE) for stratum in strata]
    if not counts[0] and not all(counts[1:]):
        if len(both) > 1 or (both and live_only and attack_only):
            counts[0] = 1
        elif len(live_only) > 1 and len(attack_only) > 1:
            counts[1:] = [max(count, 1) for count in counts[1:]]
        else:
            raise DataError(
                f"{store.name} has no dev split and too few subjects to hold one out ({len(live)} with live "
                f"samples, {len(attack)} with attacks; train and dev each need both). "
                f"Add subjects, or {NAME_A_DEV_SET}."
            )
    free = subjects_of(rows[~of_seen_people(of_role(seen, "training"), pool)])
    chosen = [s for group, count in zip(strata, counts, strict=True) for s in shuffled(group & free)[:count]]
    in_dev = rows["subject"].isin(chosen)
    if missing_classes(rows[in_dev]):  # as when corrected labels have moved the dev people to other strata
        in_dev = rows["subject"].isin(free)
    if missing_classes(rows[in_dev]) or missing_classes(rows[~in_dev]):
        raise DataError(
            f"The model was trained on too many of the people in {store.name} to leave a dev set. Add other "
            f"people, or {NAME_A_DEV_SET}. If only the names are the same, prepare it with another --name."
        )
    return Pool(store, rows[~in_dev]), Pool(store, rows[in_dev])

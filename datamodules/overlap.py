"""The rules on overlap between what a model learns from and what it is judged on, for every command.

Overlap is refused, except for the little that published datasets have among themselves, which no user
can mend. docs/protocols.md states the rules.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from datamodules.errors import DataError
from datamodules.fingerprints import Fingerprints, Role, Samples, Seen
from datamodules.protocols.selection import Pool
from datamodules.sources.catalogue import SOURCES

EXAMPLES = 3
SAME_DATA_SHARE = 0.5  # with this share of copies, two published datasets are one under two names
USED = {"training": "was trained on", "dev": "had in its dev set"}


class Division(NamedTuple):
    train: list[Pool]
    dev: list[Pool]
    test: list[Pool]  # those that are prepared
    benchmarks: Sequence[Pool] = ()  # others that the model may be tested on later
    notes: Sequence[str] = ()


def kept_apart(division: Division, seen: Seen, trains: bool) -> Division:
    """`division` with nothing on two sides, nor anything `seen` where the model is judged.

    Unless it `trains`, its training pools play no part: only what the model has seen counts.
    """
    for pool in division.dev:
        require_unseen(of_role(seen, "training"), pool, "dev", division.train)
    for pool in division.test:
        require_unseen(seen, pool, "test", [*division.train, *division.dev])
    tests = [(Samples(pool), "test") for pool in division.test]
    devs = [(Samples(pool), "dev") for pool in division.dev]
    later = [Samples(pool) for pool in division.benchmarks]
    dev = [_without(samples, "dev", tests, later, ()) for samples, _ in devs]
    train = division.train
    if trains:
        # What a resumed run has trained on stays, whatever has been prepared since.
        kept = of_role(seen, "training")
        train = [_without(Samples(pool), "training", [*devs, *tests], later, kept) for pool in train]
    notes = [
        f"{len(before.rows) - len(after.rows):,} samples of {before.store.name} were left out of {role}: "
        "published data that is held out has the same pictures or people."
        for role, wholes, rests in [("training", division.train, train), ("dev", division.dev, dev)]
        for before, after in zip(wholes, rests, strict=True)
        if len(after.rows) < len(before.rows)
    ]
    return division._replace(train=train, dev=dev, notes=notes)


def require_unseen(seen: Seen, pool: Pool, purpose: str, official: Sequence[Pool] = ()) -> list[str]:
    """Refuse to judge a model on what it has seen. Returns a note if there is overlap that must be borne.

    `official` pools may share people with `pool` where a benchmark's own split has it so.
    """
    if not seen:
        return []
    samples, borne = Samples(pool), np.zeros(len(pool.rows), bool)
    for known in seen:
        refused, excused = _shared(known, samples, official)
        if refused.any():
            raise DataError(
                f"The model {USED[known.role]} {refused.sum():,} of the {len(refused):,} {purpose} samples "
                f"of {pool.store.name}, or their people ({_examples(pool, refused)}), so the result would "
                "be too good. Use other people's data, or the split that it was trained with."
            )
        borne |= excused
    if not borne.any():
        return []
    return [
        f"{borne.sum():,} of the {len(borne):,} samples of {pool.store.name}, or their people, are also in "
        "the published data that the model learnt from, so their scores are optimistic."
    ]


def of_seen_people(seen: Seen, pool: Pool) -> np.ndarray:
    """Flags the rows that may not be chosen for holding out."""
    found = np.zeros(len(pool.rows), bool)
    if seen:
        samples = Samples(pool)
        for known in seen:
            found |= samples.named_in(known)
            if not (known.source and samples.source) or known.scope != samples.scope:
                found |= samples.copies_of(known)  # a benchmark's stray duplicates must not move its split
    subjects = pool.rows["subject"]
    return subjects.isin(subjects[found].unique()).to_numpy()


def of_role(seen: Seen, role: Role) -> list[Fingerprints]:
    return [known for known in seen if known.role == role]


def _shared(known: Fingerprints, held: Samples, official: Sequence[Pool]) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `held` that are `known`: those to refuse, and those that are the publishers' doing."""
    (store, rows), copies, named = held.pool, held.copies_of(known), held.named_in(known)
    refused = np.zeros(len(rows), bool)
    if not (known.source and held.source):
        return copies | named, refused
    for pool in official:
        if named.any() and pool.store.folder == store.folder:
            named = named & ~rows["subject"].isin(pool.rows["subject"].unique()).to_numpy()
    if copies.sum() >= SAME_DATA_SHARE * len(rows):
        refused |= copies
    if not SOURCES[store.dataset].test_only:
        refused |= named
    return refused, (copies | named) & ~refused


def _without(
    learnt: Samples, role: Role, held_out: Sequence[tuple[Samples, str]], later: Sequence[Samples], kept: Seen
) -> Pool:
    """The pool, less what published data shares with it. Other overlap is refused."""
    (store, rows), known = learnt.pool, learnt.fingerprints(role)
    for held, purpose in held_out:
        refused, _ = _shared(known, held, [learnt.pool])
        if refused.any():
            twins = _matching(learnt, held.fingerprints(role), by_name=True)
            raise DataError(
                f"The {purpose} data of {held.pool.store.name} ({_examples(held.pool, refused)}) has the "
                f"same pictures or people as the {role} data of {store.name} "
                f"({_examples(learnt.pool, twins)}), so the result would be too good. Keep each person on "
                "one side and under one name, and prepare the data again."
            )
    shared = np.zeros(len(rows), bool)
    for held in [*(samples for samples, _ in held_out), *later]:
        if learnt.source and held.source:
            shared |= _matching(learnt, held.fingerprints(role), by_name=held.source != learnt.source)
    if not shared.any():
        return learnt.pool
    for earlier in kept:
        shared &= ~learnt.copies_of(earlier)
    return Pool(store, rows[~shared])


def _matching(samples: Samples, known: Fingerprints, by_name: bool) -> np.ndarray:
    copies = samples.copies_of(known)
    return copies | samples.named_in(known) if by_name else copies


def _examples(pool: Pool, flags: np.ndarray) -> str:
    names = pool.store.manifest(["sample"])["sample"][pool.rows.index[flags][:EXAMPLES]]
    more = flags.sum() - len(names)
    return ", ".join(map(repr, names)) + (f" and {more:,} more" if more else "")

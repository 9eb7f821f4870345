"""Fingerprints for models of format version 1, made from their training datasets where those are at hand."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from datamodules.digests import DIGEST
from datamodules.fingerprints import Fingerprints, Samples, Seen, name_scope
from datamodules.protocols.selection import Pool
from datamodules.sources.catalogue import SOURCES
from datamodules.sources.spelling import folded
from datamodules.store import Store, is_prepared


def from_subjects(folder: Path, subjects: Sequence[str], dataset: str, synthetic: bool) -> Fingerprints:
    """For a checkpoint, which names the subjects that it took from `folder`."""
    names = np.array([folded(name) for name in subjects if name], object)
    if not is_prepared(folder):
        source = "" if SOURCES[dataset].is_own else dataset
        scope = name_scope(folder.name, dataset, synthetic)
        return Fingerprints("training", source, scope, names, np.empty(0, DIGEST), np.empty(0, np.int64))
    store = Store(folder)
    rows = store.manifest()
    rows = rows[rows["subject"].isin(subjects)]
    # Someone whom a split puts on both sides, as it may those without a name, was taken from its train side.
    for_training = rows["split"].isin(["", "train"])
    taken = for_training | ~rows["subject"].isin(["", *rows["subject"][for_training].unique()])
    return replace(Samples(Pool(store, rows[taken])).fingerprints("training"), names=names)


def from_salted_hashes(seen: Seen, folders: Sequence[Path]) -> list[Fingerprints]:
    """For an export, whose salted hashes may not go into a later one."""
    found = []
    for known, folder in product([one for one in seen if one.salt], filter(is_prepared, folders)):
        store = Store(folder)
        whole = Samples(Pool(store, store.manifest()))
        rows = whole.pool.rows[whole.copies_of(known) | whole.named_in(known)]
        found.append(Samples(Pool(store, rows)).fingerprints("training"))
    return found

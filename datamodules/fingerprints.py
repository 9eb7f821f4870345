"""Recognising a model's training subjects again, from salted hashes instead of names or faces."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from datamodules.protocols.protocol import origin
from datamodules.recognition.splits import SHARED_NAMES
from datamodules.sources.catalogue import OWN_TERMS, SOURCES
from datamodules.store import Store, arrow_table

HASH = np.dtype("<u8")
SAMPLES_PER_BENCHMARK_SUBJECT = 4  # their names identify them; a few crops also catch a relabelled copy


def write_fingerprints(
    path: Path, salt: str, stores: Sequence[Store], subjects: Mapping[str, Sequence[str]]
) -> None:
    hashes = []
    for store in stores:
        rows = store.manifest()
        rows = rows[rows["subject"].isin(subjects[store.name])]
        names = set(rows["subject"].unique()) - {""}
        for scope in {"any", _scope(store, rows)}:
            hashes += [_hash(salt, f"{scope}/{name}".encode()) for name in names]
        if not _is_own(store):
            rows = rows.groupby("subject").head(SAMPLES_PER_BENCHMARK_SUBJECT)
        hashes += [_hash(salt, mark) for _, mark in _sample_marks(store, rows)]
    path.write_bytes(np.unique(np.array(hashes, HASH)).tobytes())


def seen_in_training(path: Path, salt: str, store: Store) -> tuple[list[str], list[str]]:
    """The store's training subjects (or samples, where no subject is given), and its mere namesakes."""
    known = set(np.frombuffer(path.read_bytes(), HASH).tolist())
    rows = store.manifest()
    names = set(rows["subject"].unique()) - {""}

    def named_in(scope: str) -> set[str]:
        return {name for name in names if _hash(salt, f"{scope}/{name}".encode()) in known}

    seen = {who for who, mark in _sample_marks(store, rows) if _hash(salt, mark) in known}
    scope = _scope(store, rows)
    seen |= set() if scope == "any" else named_in(scope)
    return sorted(seen), sorted(named_in("any") - seen)


def _scope(store: Store, rows: pd.DataFrame) -> str:
    """Where a subject's name means one person: in a benchmark, or in own data that was given a name."""
    if _is_own(store):
        return "any" if store.name == store.dataset else f"own {store.name}"
    dataset = "freebase" if store.dataset in SHARED_NAMES else origin(store, rows)
    return f"synthetic {dataset}" if store.synthetic else dataset


def _sample_marks(store: Store, rows: pd.DataFrame) -> Iterator[tuple[str, bytes]]:
    """Whose sample it is, with its first crop's pixels and with what `prepare` knows its file by.

    The pixels survive renaming and copying. The file's key survives other `prepare` settings.
    """
    rows = rows[rows["crops"] > 0]
    keys = None
    if _is_own(store) and store.settings["frames"]:  # 0 in stores that were not made from files
        shards = (store.folder / name for name in store.settings["shards"])
        keys = np.concatenate([arrow_table(shard)["key"].to_numpy() for shard in shards])
    for subject, sample, crop in zip(rows["subject"], rows["sample"], rows["first_crop"], strict=True):
        yield subject or sample, store.image(crop, store.crop.size).tobytes()
        if keys is not None:
            yield subject or sample, keys[crop].tobytes()


def _is_own(store: Store) -> bool:
    return SOURCES[store.dataset].terms == OWN_TERMS


def _hash(salt: str, content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(salt.encode() + content).digest()[: HASH.itemsize])

"""What it takes to know samples again without having them: their digests and their people's names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from xxhash import xxh3_128

from datamodules.digests import DIGEST, NO_DIGEST
from datamodules.errors import DataError
from datamodules.protocols.selection import Pool, crop_numbers, origin
from datamodules.salted_hashes import SaltedHashes
from datamodules.sources.catalogue import OWN_TERMS, PACKED_TERMS, SOURCES
from datamodules.sources.spelling import folded

Role = Literal["training", "dev"]
# These name people by Freebase id, so one name is one person across all of them.
SHARED_NAMES = frozenset({"bupt_balancedface", "bupt_globalface", "rfw"})
LABELS = ("subject", "label", "attack", "group")
PACKED_START = b"ARROW1"


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Of the samples that one dataset gave for one purpose."""

    role: Role
    source: str  # the published dataset; "" for a user's own
    scope: str  # within it, one name is one person
    names: np.ndarray
    digests: np.ndarray  # of crops, and of source files if `knows_files`
    keys: np.ndarray  # `prepare`'s, of each file's name, size and time: for stores without file digests
    knows_files: bool = False
    salt: str = ""  # only from a version 1 export, whose `digests` are salted hashes


Seen = Sequence[Fingerprints]


class Samples:
    """A pool, to be looked up among fingerprints. Each answer has a flag per row."""

    def __init__(self, pool: Pool) -> None:
        store, rows = self.pool = pool
        self.source = "" if store.is_own else origin(store, rows)
        self.scope = name_scope(store.name, origin(store, rows), store.synthetic)
        self._person, people = pd.factorize(_people(rows))
        self._names = np.array([folded(name) for name in people.tolist()], object)
        crops = crop_numbers(rows)
        self._row_of = np.repeat(np.arange(len(rows)), rows["crops"].to_numpy())
        self._digests = store.crop_digests[crops]
        self._keys = store.file_keys[crops] if len(store.file_keys) else store.file_keys
        self._knows_files = store.file_digests is not None
        if store.file_digests is not None:
            files = store.file_digests[rows.index]
            known = np.flatnonzero(files != NO_DIGEST)
            self._row_of = np.concatenate([self._row_of, known])
            self._digests = np.concatenate([self._digests, files[known]])

    def fingerprints(self, role: Role) -> Fingerprints:
        names = self._names[self._names != ""]
        return Fingerprints(
            role, self.source, self.scope, names, self._digests, self._keys, self._knows_files
        )

    def copies_of(self, known: Fingerprints) -> np.ndarray:
        """The samples that share a crop or their file."""
        if known.salt:
            return SaltedHashes(known.digests, known.salt).copies_in(self.pool)
        found = np.zeros(len(self._person), bool)
        found[self._row_of[_among(self._digests, known.digests)]] = True
        if not (known.knows_files and self._knows_files):
            found[self._row_of[: len(self._keys)][_among(self._keys, known.keys)]] = True
        return found

    def named_in(self, known: Fingerprints) -> np.ndarray:
        if known.salt:
            return SaltedHashes(known.digests, known.salt).named_in(self.pool, self.scope)
        return (_among(self._names, known.names) & (known.scope == self.scope))[self._person]


def name_scope(name: str, dataset: str, synthetic: bool) -> str:
    """A benchmark's names hold wherever it is prepared; others hold in the dataset called `name`."""
    if SOURCES[dataset].terms in (OWN_TERMS, PACKED_TERMS):
        return f"own {name}"
    scope = "freebase" if dataset in SHARED_NAMES else dataset
    return f"synthetic {scope}" if synthetic else scope


def content_digest(pools: Sequence[Pool]) -> str:
    """Changes with any crop, label or official pair, and not with a dataset's name or place."""
    digest = xxh3_128()
    for store, rows in pools:
        digest.update(store.crop_digests[crop_numbers(rows)].tobytes())
        digest.update(rows["crops"].to_numpy("<i8").tobytes())
        for column in rows.columns.intersection(LABELS).sort_values():
            codes, values = pd.factorize(rows[column])
            digest.update(codes.astype("<i8").tobytes() + "\0".join(values.tolist()).encode())
        if (pairs := store.pairs()) is not None:
            digest.update(pairs[["a", "b", "label"]].to_numpy("<i8").tobytes())
    return digest.hexdigest()


def publishable(seen: Seen) -> list[Fingerprints]:
    """Without anything made from the names of a user's people or files, which could be guessed.

    Salted hashes hold such names, and sorting hides the order of the files.
    """
    return [
        replace(
            one,
            names=one.names if one.source else one.names[:0],
            digests=np.sort(one.digests),
            keys=one.keys[:0],
        )
        for one in seen
        if not one.salt
    ]


def packed(seen: Seen) -> bytes:
    """An Arrow IPC file with a row for each."""
    types = {"names": pa.string(), "digests": pa.uint64(), "keys": pa.int64()}
    columns = {name: [getattr(one, name) for one in seen] for name in Fingerprints.__annotations__}
    table = pa.table(columns | {name: pa.array(columns[name], pa.list_(types[name])) for name in types})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue().to_pybytes()


def unpacked(content: bytes) -> list[Fingerprints]:
    try:
        rows = pa.ipc.open_file(content).read_pandas().to_dict("records")
        return [Fingerprints(**row) for row in rows]
    except (pa.ArrowException, OSError, TypeError) as error:
        raise DataError("The model's record of its training data is damaged. Copy it again.") from error


def of_export(content: bytes, salt: str, datasets: Sequence[str]) -> list[Fingerprints]:
    """From a model folder's file in either format. `datasets` are the readers of its training data."""
    if content.startswith(PACKED_START):
        return unpacked(content)
    source = "" if any(SOURCES[name].is_own for name in datasets) else "+".join(datasets)
    hashes = np.frombuffer(content, DIGEST)
    return [
        Fingerprints("training", source, "", np.empty(0, object), hashes, np.empty(0, np.int64), salt=salt)
    ]


def _people(rows: pd.DataFrame) -> pd.Series:
    """Where no subject is given, a clip shows one person."""
    if "clip" not in rows:
        return rows["subject"]
    return rows["subject"].mask((rows["subject"] == "") & (rows["clip"] != ""), "clip " + rows["clip"])


def _among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    return pd.Index(values, dtype=values.dtype).isin(known)  # by hash table, where NumPy would sort

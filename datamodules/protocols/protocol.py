"""Turning a protocol's selections into pools, and refusing pools that would give a wrong result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path

import pandas as pd

from datamodules.errors import DataError
from datamodules.protocols.selection import Pool, missing_classes
from datamodules.store import Store, open_stores

OWN_DATA = "liveness_folder"


class Protocol(ABC):
    name: str

    @property
    @abstractmethod
    def datasets(self) -> list[str]:
        """Every store that training and testing need."""

    @abstractmethod
    def training_pools(self, root: Path) -> tuple[list[Pool], list[Pool]]:
        """The train and the dev pools, one per domain."""

    @abstractmethod
    def test_pools(self, root: Path) -> dict[str, Pool]:
        """The test pools, by the name to report them under."""


def open_whole(root: Path, names: Iterable[str]) -> dict[str, Pool]:
    stores = open_stores(Path(root), names, "liveness")
    return {name: Pool(store, store.manifest()) for name, store in stores.items()}


def origin(store: Store, manifest: pd.DataFrame) -> str:
    """The dataset that a store's samples are from, also if they came as another project's frames."""
    return manifest["origin"].iloc[0] if "origin" in manifest and len(manifest) else store.dataset


def require_classes(pools: Sequence[Pool], role: str, cure: str) -> None:
    """Together, the pools must hold live and attack samples with a face."""
    missing = set.intersection(*(set(missing_classes(pool.rows)) for pool in pools))
    if missing:
        names = ", ".join(pool.store.name for pool in pools)
        raise DataError(
            f"The {role} pool of {names} has no {' or '.join(sorted(missing))} sample with a face, "
            f"and it needs both classes. {cure}"
        )


def require_disjoint(first: Sequence[Pool], second: Sequence[Pool], roles: str) -> None:
    """Pools from one dataset, even under two names, must not overlap."""
    for a, b in product(first, second):
        source = origin(*a)
        if not (a.store.folder.samefile(b.store.folder) or OWN_DATA != source == origin(*b)):
            continue
        # Only an official split may put a person on both sides.
        for column in ("sample", "subject", "clip") if source == OWN_DATA else ("sample",):
            if shared := _values(a.rows, column) & _values(b.rows, column):
                names = " and ".join(dict.fromkeys([a.store.name, b.store.name]))
                raise DataError(
                    f"The {roles} pools of {names} share the {column} {min(shared)!r}, so the result would "
                    f"be too good. Keep each {column} on one side, or use separate datasets."
                )


def _values(rows: pd.DataFrame, column: str) -> set[str]:
    if column == "clip":  # different subjects may each have a clip of the same name
        rows = rows[rows["subject"] == ""]
    return set(rows[column].unique()) - {""} if column in rows else set()

"""Turning a protocol's selections into pools, and refusing pools that would give a wrong result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

from datamodules.errors import DataError
from datamodules.fingerprints import Seen
from datamodules.protocols.selection import Pool, missing_classes
from datamodules.store import open_stores

OWN_DATA = "liveness_folder"


class Protocol(ABC):
    name: str

    @property
    @abstractmethod
    def datasets(self) -> list[str]:
        """Every store that training and testing need."""

    @abstractmethod
    def training_pools(self, root: Path, seen: Seen = ()) -> tuple[list[Pool], list[Pool]]:
        """The train and the dev pools, one per domain. Nobody `seen` in training is chosen for dev."""

    @abstractmethod
    def test_pools(self, root: Path) -> dict[str, Pool]:
        """The test pools, by the name to report them under."""


def open_whole(root: Path, names: Iterable[str]) -> dict[str, Pool]:
    stores = open_stores(Path(root), names, "liveness")
    return {name: Pool(store, store.manifest()) for name, store in stores.items()}


def require_classes(pools: Sequence[Pool], role: str, cure: str) -> None:
    """Together, the pools must hold live and attack samples with a face."""
    missing = set.intersection(*(set(missing_classes(pool.rows)) for pool in pools))
    if missing:
        names = ", ".join(pool.store.name for pool in pools)
        raise DataError(
            f"The {role} pool of {names} has no {' or '.join(sorted(missing))} sample with a face, "
            f"and it needs both classes. {cure}"
        )

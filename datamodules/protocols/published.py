"""A protocol from the literature: fixed selections from datasets prepared under their usual names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from datamodules.errors import DataError
from datamodules.fingerprints import Seen
from datamodules.protocols.protocol import OWN_DATA, Protocol, open_whole, require_classes
from datamodules.protocols.selection import Pool, Selection, origin
from datamodules.protocols.subjects import hold_out

INCOMPLETE = "Prepare a complete copy of the dataset, or choose your own with --data.train and --data.test."


@dataclass(frozen=True)
class PublishedProtocol(Protocol):
    name: str
    train: Sequence[Selection]
    test: Selection
    official_dev_only: bool = False  # it defines its dev set, so held-out subjects are no substitute
    family: str | None = None  # the protocol that this is a fold of

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys(selection.dataset for selection in (*self.train, self.test)))

    def training_pools(self, root: Path, seen: Seen = ()) -> tuple[list[Pool], list[Pool]]:
        wholes = _open(root, self.train)
        trains, devs = [], []
        for selection, whole in zip(self.train, wholes, strict=True):
            train = selection.pool(*whole)
            require_classes([train], f"{self.name} training", INCOMPLETE)
            if self.official_dev_only or (whole.rows["split"] == "dev").any():
                dev = replace(selection, splits=["dev"]).pool(*whole)
                require_classes([dev], f"{self.name} dev", INCOMPLETE)
            else:
                train, dev = hold_out(train, seen)
            trains.append(train)
            devs.append(dev)
        return trains, devs

    def test_pools(self, root: Path) -> dict[str, Pool]:
        pool = self.test.pool(*_open(root, [self.test])[0])
        require_classes([pool], f"{self.name} test", INCOMPLETE)
        versions = sorted(pool.rows["version"].unique()) if "version" in pool.rows else []
        return {"_".join([self.test.dataset, *versions]): pool}


def _open(root: Path, selections: Sequence[Selection]) -> list[Pool]:
    wholes = open_whole(root, [selection.dataset for selection in selections])
    for name, whole in wholes.items():
        if origin(*whole) not in (name, OWN_DATA):
            raise DataError(
                f"{whole.store.folder} holds {origin(*whole)}, not {name}. "
                f"Rename the folder, and prepare {name}."
            )
    return [wholes[selection.dataset] for selection in selections]

"""A protocol made of the user's lists of prepared datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datamodules.errors import DataError
from datamodules.fingerprints import Seen
from datamodules.protocols.protocol import OWN_DATA, Protocol, open_whole, require_classes
from datamodules.protocols.selection import Pool, Selection
from datamodules.protocols.subjects import NAME_A_DEV_SET, held_out_datasets, hold_out


@dataclass(frozen=True)
class OwnProtocol(Protocol):
    train: Sequence[str]
    dev: Sequence[str]
    test: Sequence[str]

    @property
    def name(self) -> str:  # type: ignore[override]
        return "-to-".join("+".join(names) for names in (self.train, self.test) if names)

    @property
    def datasets(self) -> list[str]:
        return list(dict.fromkeys([*self.train, *self.dev, *self.test]))

    def training_pools(self, root: Path, seen: Seen = ()) -> tuple[list[Pool], list[Pool]]:
        wholes = open_whole(root, [*self.train, *self.dev])
        trains, devs = {}, []
        for name in self.train:
            train = self._training_pool(name, wholes[name])
            require_classes([train], "training", "Prepare live and attack samples together, as one dataset.")
            if name in self.dev and _has_split(wholes[name], "dev"):
                devs.append(_part(name, wholes[name], "dev"))
            elif name in self.dev:
                try:
                    train, dev = hold_out(train, seen)
                    devs.append(dev)
                except DataError:
                    if self.dev != self.train or len(self.train) == 1:
                        raise  # else other datasets can supply the dev set
            trains[name] = train
        for name in self.dev:
            if name not in self.train:
                devs.append(self._split_off(name, wholes[name], "dev") if name in self.test else wholes[name])
        devs = devs or [trains.pop(name) for name in held_out_datasets(trains, seen)]
        require_classes(devs, "dev", f"Add the missing class, or {NAME_A_DEV_SET}.")
        return list(trains.values()), devs

    def test_pools(self, root: Path) -> dict[str, Pool]:
        wholes = open_whole(root, self.test)
        return {whole.store.name: self._test_pool(name, whole) for name, whole in wholes.items()}

    def _training_pool(self, name: str, whole: Pool) -> Pool:
        if name in self.test:
            return self._split_off(name, whole, "train")
        # A benchmark gives its test half too, as in OCIM. What a user marked as test stays unseen.
        return _part(name, whole, "", "train", *([] if whole.store.dataset == OWN_DATA else ["test"]))

    def _test_pool(self, name: str, whole: Pool) -> Pool:
        pool = self._split_off(name, whole, "test") if name in (*self.train, *self.dev) else whole
        require_classes([pool], "test", "To score samples of one class, use `livefair predict`.")
        return pool

    def _split_off(self, name: str, whole: Pool, split: str) -> Pool:
        """One official split of a dataset that is both tested on and learnt from."""
        for needed in (split, "test"):
            if not _has_split(whole, needed):
                raise DataError(
                    f"{name} is named for both {'training' if name in self.train else 'dev'} and test, but "
                    f"has no {needed} split. Test on another dataset, or give its labels.csv a split column."
                )
        return _part(name, whole, split)


def _has_split(whole: Pool, split: str) -> bool:
    return bool((whole.rows["split"] == split).any())


def _part(name: str, whole: Pool, *splits: str) -> Pool:
    return Selection(name, splits).pool(*whole)


def own_protocol(train: Sequence[str], dev: Sequence[str] | None, test: Sequence[str]) -> OwnProtocol:
    """Without `dev`, each training dataset supplies its dev split, or else a fifth of its subjects.

    If none can, as with one dataset per person or camera, a fifth of the datasets become the dev set.
    """
    if not train:
        raise DataError("No dataset is named for training. Name at least one with --data.train.")
    train, dev, test = (tuple(dict.fromkeys(names)) for names in (train, dev or train, test))
    return OwnProtocol(train, dev, test)

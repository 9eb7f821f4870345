"""The DataModule for face recognition."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from datamodules.errors import DataError, NotPreparedError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule, augmentation
from datamodules.overlap import Division
from datamodules.protocols.selection import Pool
from datamodules.recognition.pairs import dev_pairs
from datamodules.recognition.splits import faces_of, held_out_for_test, read_faces, training_and_dev
from datamodules.recognition.training_faces import TrainingFaces
from datamodules.recognition.verification_set import Pairing, VerificationSet, verification_set
from datamodules.sources.catalogue import SOURCES
from datamodules.store import Store, is_prepared, open_stores

BENCHMARKS = tuple(name for name, source in SOURCES.items() if source.test_only)


class RecognitionDataModule(FaceDataModule):
    """Trains on identities, validates on others held out of the same data, and tests on pairs."""

    task = "recognition"

    def __init__(
        self,
        root: str = "data",
        train: list[str] | str = "bupt_balancedface",
        test: list[str] | str | None = None,
        batch_size: int = 32,
        images_per_step: int = 256,
        image_size: int = 112,
        num_workers: int | None = None,
        test_fraction: float = 1 / 3,
        dev_fraction: float = 0.2,
        max_dev_identities: int = 400,
        pairs_per_group: int | None = 6000,
        folds: int = 10,
        split_seed: int = 0,
        transforms: list[dict[str, Any]] | None = None,
    ) -> None:
        """
        Args:
            root: The folder of prepared datasets.
            train: The prepared datasets to train on.
            test: The prepared datasets to test on. By default, whichever benchmarks are there.
            batch_size: Images per device and batch.
            images_per_step: Images per optimiser step, over all devices. Batches are accumulated to reach it.
            image_size: The side of the images that the model gets.
            num_workers: Loader processes per device. By default it follows the cores and devices.
            test_fraction: The share of identities held out of a dataset that is in both train and test.
            dev_fraction: The share of the training identities held out for validation.
            max_dev_identities: The most identities to hold out for validation.
            pairs_per_group: The most test pairs per group, for data that ships none. null takes every pair.
            folds: Identity-disjoint folds of those pairs.
            split_seed: Seeds the held-out identities and the pairs. The run's seed changes neither.
            transforms: From albumentations, each a `class_path` with `init_args`, instead of the mirror.
        """
        super().__init__(root, batch_size, image_size, num_workers)
        self.train = _names(train)
        self.test = None if test is None else _names(test)
        self.images_per_step = images_per_step
        self.test_fraction, self.dev_fraction = test_fraction, dev_fraction
        self.max_dev_identities = max_dev_identities
        self.split_seed, self._transforms = split_seed, transforms
        self.pairing = Pairing(pairs_per_group, folds, split_seed)
        for name, is_valid, rule in [
            ("train", self.train, "name a prepared dataset"),
            ("batch_size", batch_size > 0, "be positive"),
            ("images_per_step", images_per_step > 0, "be positive"),
            ("image_size", image_size > 0, "be positive"),
            ("test_fraction", 0 < test_fraction < 1, "lie between 0 and 1"),
            ("dev_fraction", 0 < dev_fraction < 1, "lie between 0 and 1"),
            ("max_dev_identities", max_dev_identities >= 2, "be 2 or more"),
            ("pairs_per_group", pairs_per_group is None or pairs_per_group >= 2, "be 2 or more, or null"),
            ("folds", folds > 0, "be positive"),
            ("split_seed", 0 <= split_seed < 2**32, "be a whole number from 0 to 4294967295"),
        ]:
            if not is_valid:
                raise DataError(f"--data.{name} must {rule}.")

    @property
    def protocol_name(self) -> str:
        return "+".join(self.train)

    @cached_property
    def training_stores(self) -> list[Store]:
        stores = list(open_stores(self.root, self.train, self.task).values())
        for store in stores:
            if store.dataset in BENCHMARKS:
                raise DataError(f"{store.folder} is a test set. Name it in --data.test, not in --data.train.")
        return stores

    @cached_property
    def training_set(self) -> TrainingFaces:
        augment = None if self._transforms is None else augmentation(self._transforms)
        return TrainingFaces(self.training_stores, self._training_faces, self.image_size, self.seed, augment)

    @cached_property
    def dev_set(self) -> VerificationSet:
        faces = faces_of(self.dev_pools)
        pairs = dev_pairs(faces, self.split_seed)
        return VerificationSet("dev", self.training_stores, faces, pairs, self.image_size)

    @cached_property
    def test_sets(self) -> list[EvaluationSet]:
        return [self._test_set(pool) for pool in self.test_pools.values()]

    @cached_property
    def test_pools(self) -> dict[str, Pool]:
        names = self.test or self._prepared(BENCHMARKS)
        if not names:
            raise NotPreparedError(
                f"None of {', '.join(BENCHMARKS)} is prepared in {self.root.resolve()}, "
                "so there is nothing to test on. "
                f"Run `livefair prepare rfw DOWNLOAD_FOLDER --root {self.root}`, or name other prepared "
                "datasets in --data.test."
            )
        return {pool.store.name: pool for pool in self._pools_for_test(names)}

    @cached_property
    def divided(self) -> Division:
        benchmarks = self._prepared(BENCHMARKS)
        # A benchmark that merely lies there is no reason to refuse a trained model's export.
        named = self._prepared(self.test or (benchmarks if self.trains else []))
        stores, tests = self.training_stores, self._pools_for_test(named)
        faces = read_faces(stores)
        for name, (_, held_out) in zip(named, tests, strict=True):
            if name in self.train:
                own = faces[faces["store"] == self.train.index(name)]
                faces = faces[
                    ~faces["identity"].isin(own["identity"][own["row"].isin(held_out.index)].unique())
                ]
        train, dev = training_and_dev(
            stores, faces, self.dev_fraction, self.max_dev_identities, self.split_seed, self.seen
        )
        others = [name for name in benchmarks if name not in named and not all(s.is_own for s in stores)]
        return Division(train, dev, tests, self._pools_for_test(others))

    @property
    def groups(self) -> list[str]:
        """The training groups' names, by class number. Empty for data without groups."""
        return sorted(set(self._training_faces["group"].unique()) - {""})

    def model_arguments(self) -> dict[str, int]:
        identities = int(self._training_faces["identity"].nunique())
        return {"identities": identities, "groups": len(self.groups), "image_size": self.image_size}

    def accumulation(self, world_size: int) -> int:
        batches, rest = divmod(self.images_per_step, self.batch_size * world_size)
        if rest:
            raise DataError(
                f"{self.images_per_step} images per optimiser step is not a multiple of the batch size "
                f"({self.batch_size}) times the devices ({world_size}). Change --data.batch_size, "
                f"or set --data.images_per_step {(batches + 1) * self.batch_size * world_size}."
            )
        return batches

    @cached_property
    def _training_faces(self) -> pd.DataFrame:
        return faces_of(self.division.train)

    def _prepared(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if is_prepared(self.root / name)]

    def _pools_for_test(self, names: list[str]) -> list[Pool]:
        stores = open_stores(self.root, [*self.train, *names], self.task)
        return [
            held_out_for_test(stores[name], self.test_fraction, self.split_seed, self.seen)
            if name in self.train
            else Pool(stores[name], read_faces([stores[name]]))
            for name in names
        ]

    def _test_set(self, pool: Pool) -> VerificationSet:
        scored = verification_set(pool.store, self.image_size, self.pairing, pool.rows)
        scored.notes += self.overlap_notes(pool) or self._namesake_notes(pool)
        return scored

    def _namesake_notes(self, test: Pool) -> list[str]:
        """For names that could mean one person or two. Notes reach W&B, so they name nobody."""
        others = [
            rows
            for store, rows in (*self.division.train, *self.division.dev)
            if store.name != test.store.name
        ]
        names = {name for rows in others for name in rows["subject"].unique()} - {""}
        if shared := names.intersection(test.rows["subject"].unique()):
            return [
                f"{len(shared):,} of the identities have the name of one in the training data. "
                "If they are the same people, their scores are optimistic."
            ]
        return []


def _names(names: list[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))

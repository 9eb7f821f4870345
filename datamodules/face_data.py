"""What both DataModules share, and what the commands ask of them."""

from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from datamodules.evaluation_sets import EvaluationSet
from datamodules.faces.crop_settings import CropSettings
from datamodules.fingerprints import Fingerprints, Samples, Seen, content_digest
from datamodules.loaders import evaluation_loader, training_loader
from datamodules.overlap import Division, kept_apart, of_role, require_unseen
from datamodules.protocols.selection import Pool
from datamodules.sources.catalogue import Task
from datamodules.store import Store
from datamodules.training_set import Augment, TrainingSet


def augmentation(transforms: list[dict[str, Any]]) -> Augment:
    from datamodules.augmentation import Augmentation  # slow to import, and only `fit` needs it

    return Augmentation(transforms)


def subjects_by_store(pools: list[Pool]) -> dict[str, list[str]]:
    return {store.name: sorted(rows["subject"].unique().tolist()) for store, rows in pools}


class FaceDataModule(LightningDataModule, ABC):
    """Subclasses open their data on first use, so that building one is free and needs no Trainer."""

    task: ClassVar[Task]
    seed = 0  # the run's; set by the command line before the data is used
    seen: Seen = ()  # what the weights have learnt from already; set like `seed`
    trains = True  # False where a trained model is only scored
    resumed_at = (0, 0)  # the epoch, and how many of its batches each rank had trained on

    def __init__(self, root: str, batch_size: int, image_size: int, num_workers: int | None) -> None:
        super().__init__()
        self.root = Path(root)
        self.batch_size = batch_size
        self.image_size = image_size
        self.num_workers = num_workers

    @property
    @abstractmethod
    def protocol_name(self) -> str:
        """Names the run and its row in tables."""

    @property
    @abstractmethod
    def training_stores(self) -> list[Store]: ...

    @property
    @abstractmethod
    def divided(self) -> Division:
        """The pools as the settings and `seen` choose them. Only `division` is checked for overlap."""

    @property
    @abstractmethod
    def test_pools(self) -> dict[str, Pool]:
        """By the names of `test_sets`."""

    @property
    @abstractmethod
    def training_set(self) -> TrainingSet: ...

    @property
    @abstractmethod
    def dev_set(self) -> EvaluationSet:
        """Picks the checkpoint and the threshold."""

    @property
    @abstractmethod
    def test_sets(self) -> list[EvaluationSet]: ...

    @abstractmethod
    def model_arguments(self) -> dict[str, int]:
        """The model's constructor arguments that follow from the data, such as class counts."""

    @cached_property
    def division(self) -> Division:
        return kept_apart(self.divided, self._barred_from_test, self.trains)

    @property
    def dev_pools(self) -> list[Pool]:
        return list(self.test_pools.values()) if self.selected_on == "target" else self.division.dev

    def training_subjects(self) -> dict[str, list[str]]:
        """Who is trained on, by store name."""
        return subjects_by_store(self.division.train)

    def fingerprints(self) -> list[Fingerprints]:
        """Of what a run on this data sees."""
        trained = [Samples(pool).fingerprints("training") for pool in self.division.train]
        return trained + [Samples(pool).fingerprints("dev") for pool in self.dev_pools]

    def training_content(self) -> str:
        """A digest of the samples and labels that shape the weights, or pick among them."""
        picking = [] if self.selected_on == "last epoch" else self.dev_pools
        return content_digest([*self.division.train, *picking])

    def scored_content(self) -> dict[str, str]:
        """A digest of each scored set's samples and labels, by the stem of its score file."""
        tests = {f"test_{name}": content_digest([pool]) for name, pool in self.test_pools.items()}
        return {"dev": content_digest(self.dev_pools)} | tests

    def overlap_notes(self, test: Pool) -> list[str]:
        """Raises if the model may not be tested on this pool."""
        return require_unseen(self._barred_from_test, test, "test", [*self.divided.train, *self.divided.dev])

    @property
    def selected_on(self) -> str:
        """What picks the checkpoint: "dev", "target" or "last epoch"."""
        return "last epoch"

    @property
    def scored(self) -> str:
        """What a row of a score file is: "videos", "frames" or "pairs"."""
        return "pairs"

    @property
    def threshold_options(self) -> dict[str, float]:
        """For the task's `measure`, when it takes a threshold from the dev set."""
        return {}

    @property
    def frames_per_video(self) -> int:
        """How many `prepare` kept of each training video. 0 if that is not known, or plays no part."""
        return 0

    @property
    def names_test_sets(self) -> bool:
        """False for a run that is meant for shipping, and holds nothing back for testing."""
        return True

    def check_prepared(self) -> None:
        """Raise before training starts if anything that it needs is missing or unusable."""
        _ = self.training_set, self.dev_set

    def accumulation(self, world_size: int) -> int | None:
        """Batches per optimiser step, if the recipe fixes the images per step."""
        return None

    @property
    def crop(self) -> CropSettings:
        return self.training_stores[0].crop

    def train_dataloader(self) -> DataLoader:
        return training_loader(
            self._trainer, self.training_set, self.batch_size, self.num_workers, self.resumed_at
        )

    def val_dataloader(self) -> DataLoader:
        return evaluation_loader(self._trainer, self.dev_set, self.num_workers)

    def test_dataloader(self) -> list[DataLoader]:
        """The dev set comes first: the threshold must come from the weights under test."""
        sets = (self.dev_set, *self.test_sets)
        return [evaluation_loader(self._trainer, scored, self.num_workers) for scored in sets]

    @property
    def _barred_from_test(self) -> Seen:
        """Selecting on the target makes it the dev set, and every output says so."""
        return of_role(self.seen, "training") if self.selected_on == "target" else self.seen

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None, "loaders are built by a Trainer"
        return self.trainer

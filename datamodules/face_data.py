"""What both DataModules share: loaders that shard themselves and resume where a run stopped."""

import math
import signal
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import cv2
from lightning.pytorch import LightningDataModule, Trainer
from torch.utils.data import DataLoader

from datamodules.cores import usable_cores
from datamodules.evaluation_sets import EvaluationBatches, EvaluationSet
from datamodules.faces.crop_settings import CropSettings
from datamodules.sources.catalogue import Task
from datamodules.store import Store
from datamodules.training_set import Augment, TrainingBatches, TrainingSet

EVALUATION_BATCH_SIZE = 32
MAX_AUTOMATIC_WORKERS = 6
WORKER_GRACE_SECONDS = 120


def augmentation(transforms: list[dict[str, Any]]) -> Augment:
    from datamodules.augmentation import Augmentation  # slow to import, and only `fit` needs it

    return Augmentation(transforms)


class FaceDataModule(LightningDataModule, ABC):
    """Subclasses open their data on first use, so that building one is free and needs no Trainer."""

    task: ClassVar[Task]
    seed = 0  # the run's; set by the command line before the data is used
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

    @abstractmethod
    def training_subjects(self) -> dict[str, list[str]]:
        """Who is trained on, by store name."""

    @property
    def selected_on(self) -> str:
        """What picks the checkpoint: "dev", "target" or "last epoch"."""
        return "last epoch"

    @property
    def scored(self) -> str:
        """What a row of a score file is: "videos", "frames" or "pairs"."""
        return "pairs"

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

    def batches_per_epoch(self) -> int:
        """Each rank's. An epoch ends on a whole optimiser step."""
        trainer = self._trainer
        accumulation = trainer.accumulate_grad_batches
        per_step = self.batch_size * trainer.world_size * accumulation
        return math.ceil(len(self.training_set) / per_step) * accumulation

    def train_dataloader(self) -> DataLoader:
        trainer = self._trainer
        batches = TrainingBatches(
            self.batches_per_epoch(), self.batch_size, trainer.global_rank, trainer.world_size, self._position
        )
        return self._loader(self.training_set, batches, persistent=True)

    def val_dataloader(self) -> DataLoader:
        return self._evaluation_loader(self.dev_set)

    def test_dataloader(self) -> list[DataLoader]:
        """The dev set comes first: the threshold must come from the weights under test."""
        return [self._evaluation_loader(scored) for scored in (self.dev_set, *self.test_sets)]

    @property
    def _trainer(self) -> Trainer:
        assert self.trainer is not None, "loaders are built by a Trainer"
        return self.trainer

    def _position(self) -> tuple[int, int]:
        """Where the epoch that is about to be loaded begins."""
        return max((self._trainer.current_epoch, 0), self.resumed_at)

    def _evaluation_loader(self, scored: EvaluationSet) -> DataLoader:
        trainer = self._trainer
        batches = EvaluationBatches(
            len(scored), EVALUATION_BATCH_SIZE, trainer.global_rank, trainer.world_size
        )
        return self._loader(scored, batches, persistent=False)

    def _loader(self, dataset: Any, batches: Iterable[Any], persistent: bool) -> DataLoader:
        on_gpu = self._trainer.strategy.root_device.type == "cuda"
        workers = self.num_workers
        if workers is None:  # on a CPU, workers would only take cores from the model
            cores = usable_cores() if on_gpu else 0
            workers = min(MAX_AUTOMATIC_WORKERS, cores // self._trainer.num_devices)
        return DataLoader(
            dataset,
            sampler=batches,
            batch_size=None,  # each index is a whole batch
            num_workers=workers,
            pin_memory=on_gpu,
            persistent_workers=persistent and workers > 0,
            worker_init_fn=_start_worker,
        )


def _start_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # Schedulers send SIGTERM to every process. A worker that died at once would end the run before it saves.
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(WORKER_GRACE_SECONDS))

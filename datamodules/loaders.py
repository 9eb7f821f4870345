"""Loaders that shard themselves and resume where a run stopped."""

import math
import signal
from collections.abc import Iterable
from typing import Any

import cv2
from lightning.pytorch import Trainer
from torch.utils.data import DataLoader

from datamodules.cores import cores_per_rank
from datamodules.evaluation_sets import EvaluationBatches, EvaluationSet
from datamodules.training_set import TrainingBatches, TrainingSet

EVALUATION_BATCH_SIZE = 32
MAX_AUTOMATIC_WORKERS = 6
WORKER_GRACE_SECONDS = 120


def training_loader(
    trainer: Trainer, samples: TrainingSet, batch_size: int, workers: int | None, resumed_at: tuple[int, int]
) -> DataLoader:
    """`resumed_at` is an epoch, and how many of its batches each rank had trained on."""
    accumulation = trainer.accumulate_grad_batches  # an epoch ends on a whole optimiser step
    steps = math.ceil(len(samples) / (batch_size * trainer.world_size * accumulation))
    batches = TrainingBatches(
        steps * accumulation,
        batch_size,
        trainer.global_rank,
        trainer.world_size,
        position=lambda: max((trainer.current_epoch, 0), resumed_at),
    )
    return _loader(trainer, samples, batches, workers)


def evaluation_loader(trainer: Trainer, scored: EvaluationSet, workers: int | None) -> DataLoader:
    batches = EvaluationBatches(len(scored), EVALUATION_BATCH_SIZE, trainer.global_rank, trainer.world_size)
    return _loader(trainer, scored, batches, workers)


def automatic_workers(on_gpu: bool, ranks: int) -> int:
    """For each of a node's ranks. On a CPU, workers would only take cores from the model."""
    return min(MAX_AUTOMATIC_WORKERS, cores_per_rank(ranks)) if on_gpu else 0


def _loader(trainer: Trainer, dataset: Any, batches: Iterable[Any], workers: int | None) -> DataLoader:
    on_gpu = trainer.strategy.root_device.type == "cuda"
    if workers is None:
        workers = automatic_workers(on_gpu, trainer.num_devices)
    return DataLoader(
        dataset,
        sampler=batches,
        batch_size=None,  # each index is a whole batch
        num_workers=workers,
        pin_memory=on_gpu,
        persistent_workers=workers > 0 and trainer.state.fn == "fit",  # a test reads each set once
        worker_init_fn=_start_worker,
    )


def _start_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # Schedulers send SIGTERM to every process. A worker that died at once would end the run before it saves.
    if hasattr(signal, "alarm"):
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(WORKER_GRACE_SECONDS))

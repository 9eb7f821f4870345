"""Crops to score, and the way from a model's outputs to a score table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from datamodules.faces.quality import Look
from datamodules.store import Store

if TYPE_CHECKING:
    from datamodules.batches import EvaluationBatch


class CropSet:
    """Distinct crops, each scored once. Indexing it with positions gives a whole batch."""

    def __init__(self, name: str, crops: Sequence[tuple[Store, np.ndarray]], image_size: int) -> None:
        """`crops` holds each store with the numbers of its crops; positions run through them in order."""
        self.name = name
        self.image_size = image_size
        self.stores = [store for store, _ in crops]
        self._store_of = np.repeat(np.arange(len(crops)), [len(numbers) for _, numbers in crops])
        self.crops = np.concatenate([numbers for _, numbers in crops])  # by position

    def __len__(self) -> int:
        return len(self.crops)

    def __getitem__(self, positions: Sequence[int]) -> "EvaluationBatch":
        import torch  # model folders are scored without it

        from datamodules.batches import EvaluationBatch

        return EvaluationBatch(torch.from_numpy(self.images(positions)), torch.tensor(positions))

    def images(self, positions: Sequence[int]) -> np.ndarray:
        """(B, H, W, 3) uint8 RGB."""
        size = self.image_size
        return np.stack([self.stores[self._store_of[n]].image(self.crops[n], size) for n in positions])

    def looks(self) -> list[Look]:
        """What the frame at each position showed."""
        return [self.stores[store].look(crop) for store, crop in zip(self._store_of, self.crops, strict=True)]


class EvaluationSet(CropSet, ABC):
    """Crops with the samples or pairs that they make up."""

    def __init__(self, name: str, crops: Sequence[tuple[Store, np.ndarray]], image_size: int) -> None:
        super().__init__(name, crops, image_size)
        # Samples without a face: their `sample`, `label`, `group` and `problem`.
        self.unscored: list[dict[str, str]] = []
        self.notes: list[str] = []  # anything else that a reader of this set's results must know

    @property
    @abstractmethod
    def detection(self) -> pd.DataFrame:
        """By `group`: its `samples` and those `undetected`; its honest `attempts` and those thus `lost`."""

    @abstractmethod
    def score_table(self, outputs: np.ndarray) -> pd.DataFrame:
        """The score file's rows, from the model's output for each position."""

    @abstractmethod
    def described(self, wrong: np.ndarray | None) -> pd.DataFrame:
        """Images to plot: each one's position, kind, source, and whether it was decided `wrong`ly.

        The argument has a flag for each row of the score table, if that is at hand.
        """


class EvaluationBatches:
    """One rank's share of a set's batches.

    Batches are cut before they are dealt, so an image has the same neighbours, and the same rounding, on
    any number of devices. A rank that runs short repeats the first image, since unequal shares can hang DDP.
    """

    def __init__(self, size: int, batch_size: int, rank: int, world_size: int) -> None:
        batches = [range(start, min(start + batch_size, size)) for start in range(0, size, batch_size)]
        batches += [range(1)] * (-len(batches) % world_size)
        self._batches = batches[rank::world_size]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[list[int]]:
        return map(list, self._batches)

"""Training batches as a pure function of their place in the run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from datamodules.batches import IdentityBatch, LivenessBatch

Augment = Callable[[np.ndarray, np.random.Generator], np.ndarray]


class Draws(NamedTuple):
    """A run of an epoch's draws, counted over all devices."""

    epoch: int
    start: int
    size: int


class TrainingSet(ABC):
    """Draw `n` of an epoch, with its augmentation, depends on the seed, the epoch and `n` alone.

    So ranks and workers never repeat each other, several devices see what one would on the joined batch,
    and a resumed run needs no generator state.
    """

    @abstractmethod
    def __len__(self) -> int:
        """Draws per epoch. The last step is filled up, so draws a little past this are asked for too."""

    @abstractmethod
    def __getitem__(self, draws: Draws) -> LivenessBatch | IdentityBatch: ...


class TrainingBatches:
    """One rank's batches, from wherever the run stands."""

    def __init__(
        self,
        steps: int,
        batch_size: int,
        rank: int,
        world_size: int,
        position: Callable[[], tuple[int, int]],
    ) -> None:
        """`position` gives the current epoch and how many of its batches this rank has finished."""
        self._steps, self._batch_size = steps, batch_size
        self._rank, self._world_size = rank, world_size
        self._position = position

    def __len__(self) -> int:
        return self._steps

    def __iter__(self) -> Iterator[Draws]:
        epoch, finished = self._position()
        for step in range(finished, self._steps):
            yield Draws(epoch, (step * self._world_size + self._rank) * self._batch_size, self._batch_size)

"""Shuffled, randomly mirrored faces with their identity and group."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd
import torch

from datamodules.batches import IdentityBatch
from datamodules.store import Store
from datamodules.training_set import Augment, Draws, TrainingSet


class TrainingFaces(TrainingSet):
    """Every face once an epoch. It holds only arrays of numbers, which forked workers share."""

    def __init__(
        self,
        stores: Sequence[Store],
        faces: pd.DataFrame,
        image_size: int,
        seed: int,
        augment: Augment | None,
    ) -> None:
        """Identities and groups are numbered in the order of their names; without groups, all are group 0."""
        self._stores, self._image_size, self._seed = stores, image_size, seed
        self._augment = augment  # replaces the mirror
        self._store_of = faces["store"].to_numpy(np.int16)
        self._crop_of = faces["crop"].to_numpy(np.int32)
        self._identity_of = pd.factorize(faces["identity"], sort=True)[0].astype(np.int32)
        self._group_of = pd.factorize(faces["group"], sort=True)[0].astype(np.int32)
        self._planned: tuple[int, np.ndarray, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._crop_of)

    def __getitem__(self, draws: Draws) -> IdentityBatch:
        order, mirrored = self._plan(draws.epoch)
        places = np.arange(draws.start, draws.start + draws.size) % len(self)
        rows = order[places]
        images = np.empty((draws.size, self._image_size, self._image_size, 3), np.uint8)
        for slot, row, place in zip(images, rows, places, strict=True):
            image = self._stores[self._store_of[row]].image(self._crop_of[row], self._image_size)
            if self._augment:
                slot[:] = self._augment(
                    image, np.random.default_rng([self._seed, draws.epoch, int(place), 1])
                )
            else:
                slot[:] = cv2.flip(image, 1) if mirrored[place] else image
        return IdentityBatch(
            torch.from_numpy(images),
            torch.from_numpy(self._identity_of[rows]).long(),
            torch.from_numpy(self._group_of[rows]).long(),
        )

    def _plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """For each draw of the epoch, its face and whether it is mirrored."""
        if self._planned is None or self._planned[0] != epoch:
            generator = np.random.default_rng([self._seed, epoch])
            order = np.arange(len(self), dtype=np.int32)
            generator.shuffle(order)
            self._planned = epoch, order, generator.integers(2, size=len(self), dtype=bool)
        return self._planned[1:]

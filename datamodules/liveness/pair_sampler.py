"""The five-class sampler: same-domain (live, attack) pairs that rotate through domains and families."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from datamodules.batches import NOISE_SIDE, LivenessBatch
from datamodules.protocols.selection import Pool
from datamodules.sources.records import LIVE
from datamodules.training_set import Augment, Draws, TrainingSet

LIVE_FAMILY = 0


class LivenessPairs(TrainingSet):
    """Even draws are live; each odd one is an attack from the same domain. An epoch has one per video."""

    def __init__(
        self,
        pools: Sequence[Pool],
        image_size: int,
        seed: int,
        augment: Augment | None,
        spoil: Augment | None = None,
    ) -> None:
        """`spoil` follows `augment`, on attacks alone."""
        usable = [rows[rows["crops"] > 0] for _, rows in pools]
        self.families = sorted(
            {name for rows in usable for name in rows["attack"][rows["label"] != LIVE].unique()}
        )
        self._stores = [store for store, _ in pools]
        self._size = sum(map(len, usable))
        self._image_size, self._seed, self._augment, self._spoil = image_size, seed, augment, spoil
        # Per domain and family, each video's (first crop, crops).
        self._videos: list[dict[int, np.ndarray]] = []
        for rows in usable:
            numbers = rows["attack"].map({name: n for n, name in enumerate(self.families, 1)})
            family = numbers.where(rows["label"] != LIVE, LIVE_FAMILY).to_numpy(int)
            spans = rows[["first_crop", "crops"]].to_numpy()
            self._videos.append({int(n): spans[family == n] for n in np.unique(family)})

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, draws: Draws) -> LivenessBatch:
        images = np.empty((draws.size, self._image_size, self._image_size, 3), np.uint8)
        noise = np.empty((draws.size, NOISE_SIDE, NOISE_SIDE), np.float32)
        families = []
        for row, draw in enumerate(range(draws.start, draws.start + draws.size)):
            generator = np.random.default_rng([self._seed, draws.epoch, draw])
            domain, family = self._slot(draws.epoch, draw)
            videos = self._videos[domain][family]
            first_crop, crops = videos[generator.integers(len(videos))]
            image = self._stores[domain].image(first_crop + generator.integers(crops), self._image_size)
            images[row] = self._augment(image, generator) if self._augment else image
            if self._spoil and family != LIVE_FAMILY:
                images[row] = self._spoil(images[row], generator)
            generator.random(out=noise[row], dtype=np.float32)
            families.append(family)
        return LivenessBatch(torch.from_numpy(images), torch.tensor(families), torch.from_numpy(noise))

    def _slot(self, epoch: int, draw: int) -> tuple[int, int]:
        """A draw's domain and family. A family lasts two pairs or more, so its attacks have positives."""
        pair = epoch * math.ceil(self._size / 2) + draw // 2
        domain = pair % len(self._videos)
        attacks = [family for family in self._videos[domain] if family != LIVE_FAMILY]
        turn = pair // max(2, len(self._videos))
        return domain, attacks[turn % len(attacks)] if draw % 2 else LIVE_FAMILY

"""The anti-spoofing DataModule."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

from datamodules.errors import DataError
from datamodules.evaluation_sets import EvaluationSet
from datamodules.face_data import FaceDataModule, augmentation
from datamodules.faces.crop_settings import DetectorName
from datamodules.liveness.augmentation import MILD_CHANGES
from datamodules.liveness.pair_sampler import LivenessPairs
from datamodules.liveness.scored_set import LivenessSet
from datamodules.overlap import Division
from datamodules.protocols.named import DEFAULT_PROTOCOL, named_protocol
from datamodules.protocols.own import own_protocol
from datamodules.protocols.protocol import Protocol
from datamodules.protocols.selection import Pool
from datamodules.store import Store, is_prepared, open_stores


class LivenessDataModule(FaceDataModule):
    """Prepared anti-spoofing datasets under a named protocol, or under your own lists.

    Args:
        root: The folder that `prepare` wrote to.
        protocol: A protocol's name. Without it and without `train`, ICM-O.
        train: Prepared datasets to train on, instead of a named protocol.
        dev: Prepared datasets that pick the checkpoint and threshold; by default, part of `train`.
        test: Prepared datasets to test on. With a named protocol, they replace its test set.
        batch_size: Images per device, half of them live.
        image_size: The network's input side; crops are resized to it.
        augment: Flip, shift and relight training images.
        select_on: `target` picks the checkpoint and threshold on the test set, as published figures do.
        score_by: `frame` scores each frame on its own instead of averaging a video's.
        num_workers: Loader processes per device; by default none on a CPU and up to 6 per GPU.
        transforms: albumentations transforms, each a `class_path` with `init_args`, in place of the default.
        attack_transforms: More of them, for attacks alone.
        crop_margin: The margin that the data must have been prepared with. `prepare --for` reads it.
        crop_size: Likewise its size.
        crop_detector: Likewise its detector.
        threshold_anchor: How many dev subjects the model's own threshold of 0.5 counts as. With 0, the dev
            set alone decides.
    """

    task = "liveness"

    def __init__(
        self,
        root: str = "data",
        protocol: str | None = None,
        train: list[str] | None = None,
        dev: list[str] | None = None,
        test: list[str] | None = None,
        batch_size: int = 18,
        image_size: int = 224,
        augment: bool = True,
        select_on: Literal["dev", "target"] = "dev",
        score_by: Literal["video", "frame"] = "video",
        num_workers: int | None = None,
        transforms: list[dict[str, Any]] | None = None,
        attack_transforms: list[dict[str, Any]] | None = None,
        crop_margin: float | None = None,
        crop_size: int | None = None,
        crop_detector: DetectorName | None = None,
        threshold_anchor: float = 0,
    ) -> None:
        super().__init__(root, batch_size, image_size, num_workers)
        if batch_size < 2 or batch_size % 2:
            raise DataError(f"--data.batch_size must be even, since a batch holds pairs; not {batch_size}.")
        if not 0 <= threshold_anchor < math.inf:
            raise DataError(f"--data.threshold_anchor is {threshold_anchor}; it must be 0 or more.")
        if train is not None and protocol is not None:
            raise DataError("Give --data.protocol or --data.train, not both. `null` unsets a config's.")
        if train is None and dev is not None:
            raise DataError("--data.dev goes with --data.train; a named protocol has its own dev set.")
        self.protocol: Protocol = (
            named_protocol(protocol or DEFAULT_PROTOCOL)
            if train is None
            else own_protocol(train, dev, test or [])
        )
        self._other_tests = test if train is None else None
        self._augment, self._select_on, self._score_by = augment, select_on, score_by
        self._transforms = MILD_CHANGES if transforms is None else transforms
        self._attack_transforms, self._threshold_anchor = attack_transforms, threshold_anchor
        stated = {"margin": crop_margin, "size": crop_size, "detector": crop_detector}
        self._stated_crop: dict[str, Any] = {name: one for name, one in stated.items() if one is not None}

    @property
    def protocol_name(self) -> str:
        if self._other_tests:
            return f"{self.protocol.name}-to-{'+'.join(self._other_tests)}"
        return self.protocol.name

    @property
    def selected_on(self) -> str:
        return self._select_on

    @property
    def scored(self) -> str:
        return f"{self._score_by}s"

    @property
    def threshold_options(self) -> dict[str, float]:
        return {"anchor": self._threshold_anchor if self._select_on == "dev" else 0}

    @property
    def frames_per_video(self) -> int:
        return max(store.settings["frames"] for store in self.training_stores)

    @property
    def names_test_sets(self) -> bool:
        return bool(self.test_pools)

    @property
    def training_stores(self) -> list[Store]:
        return [store for store, _ in self._training_pools[0]]

    @cached_property
    def training_set(self) -> LivenessPairs:
        augment = augmentation(self._transforms) if self._augment else None
        spoil = augmentation(self._attack_transforms) if self._augment and self._attack_transforms else None
        return LivenessPairs(self.division.train, self.image_size, self.seed, augment, spoil)

    @cached_property
    def dev_set(self) -> LivenessSet:
        if not self.dev_pools:
            raise DataError("Selecting on the target needs a test set. Name one with --data.test.")
        return self._scored_set("dev", self.dev_pools)

    @cached_property
    def test_sets(self) -> list[EvaluationSet]:
        sets: list[EvaluationSet] = []
        for name, pool in self.test_pools.items():
            sets.append(self._scored_set(name, [pool]))
            sets[-1].notes += self.overlap_notes(pool)
        return sets

    def check_prepared(self) -> None:
        # The test set too: finding it missing or unusable after training would waste the run.
        stores = open_stores(self.root, [*self.protocol.datasets, *(self._other_tests or [])], "liveness")
        for store in stores.values():
            store.require_crop(replace(store.crop, **self._stated_crop))
        super().check_prepared()
        _ = self.test_sets

    def model_arguments(self) -> dict[str, int]:
        return {"image_size": self.image_size, "families": len(self.training_set.families)}

    @cached_property
    def divided(self) -> Division:
        # `export` needs no test set.
        has_tests = all(is_prepared(self.root / name) for name in self._other_tests or self.protocol.datasets)
        return Division(*self._training_pools, list(self.test_pools.values()) if has_tests else [])

    @cached_property
    def test_pools(self) -> dict[str, Pool]:
        if not self._other_tests:
            return self.protocol.test_pools(self.root)
        sources = [store.name for store in self.training_stores]
        if seen := sorted(set(sources) & set(self._other_tests)):
            raise DataError(
                f"{self.protocol.name} trains on {', '.join(seen)}. Name other data in --data.test."
            )
        return own_protocol(sources, None, self._other_tests).test_pools(self.root)

    @cached_property
    def _training_pools(self) -> tuple[list[Pool], list[Pool]]:
        return self.protocol.training_pools(self.root, self.seen)

    def _scored_set(self, name: str, pools: list[Pool]) -> LivenessSet:
        return LivenessSet(name, pools, self.image_size, by_frame=self._score_by == "frame")

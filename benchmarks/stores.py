"""Prepared datasets of smooth noise, for timings in which no face has to be found."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings
from datamodules.sources.records import ATTACK, LIVE, Record
from datamodules.store_writer import write_store

OCIM = ("oulu_npu", "casia_fasd", "replay_attack", "msu_mfsd")
LIVENESS_SIZE = 224
DISTINCT_IMAGES = 512
GROUPS = 4


def smooth_noise(count: int, size: int) -> list[np.ndarray]:
    coarse = np.random.default_rng(0).integers(256, size=(count, 12, 12, 3), dtype=np.uint8)
    return [cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC) for image in coarse]


def jpegs(count: int) -> list[bytes]:
    """Each has about 4 KB; Balancedface's have about 5."""
    images = smooth_noise(count, ALIGNED_SIZE)
    return [cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes() for image in images]


def liveness_crops() -> list[np.ndarray]:
    """With a sensor's grain, or lossless files of them would be quicker to read than real ones."""
    grain = np.random.default_rng(0).integers(8, size=(LIVENESS_SIZE, LIVENESS_SIZE, 3), dtype=np.uint8)
    return [cv2.add(image, grain) for image in smooth_noise(64, LIVENESS_SIZE)]


def _stamped(crop: np.ndarray, number: int) -> np.ndarray:
    """Copies may not be in both training and test."""
    crop = crop.copy()
    crop[0, 0] = list(number.to_bytes(3))
    return crop


def write_aligned(folder: Path, dataset: str, records: Iterable[Record]) -> None:
    pool = jpegs(DISTINCT_IMAGES)
    # Decoders ignore what follows the picture, and it keeps the files from counting as copies.
    samples = (
        (record, [pool[number % len(pool)] + f"{folder.name}/{number}".encode()])
        for number, record in enumerate(records)
    )
    write_store(folder, dataset, CropSettings("aligned", ALIGNED_SIZE), samples, synthetic=True)


def write_identities(folder: Path, identities: int, images: int) -> None:
    """`images` of each identity."""
    records = (
        Record(f"{person}/{n}", None, f"{folder.name}{person}", group=str(person % GROUPS))
        for person in range(identities)
        for n in range(images)
    )
    write_aligned(folder, "identity_folder", records)


def write_ocim(root: Path, subjects: int) -> None:
    """In each of the four datasets, every subject has a live, a print and a replay video of one frame."""
    pool = liveness_crops()
    records = [
        Record(f"{who}_{kind}", None, str(who), ATTACK if kind else LIVE, kind, split=split)
        for who in range(subjects)
        for split in [("train", "test")[who % 2]]
        for kind in ("", "print", "replay")
    ]
    for domain, name in enumerate(OCIM):
        samples = (
            (record, [_stamped(pool[number % len(pool)], number * len(OCIM) + domain)])
            for number, record in enumerate(records)
        )
        write_store(root / name, name, CropSettings("box", LIVENESS_SIZE, 0.2), samples, synthetic=True)

"""The recognition DataModule at BUPT-Balancedface's size, on generated JPEG records.

Reports the time to list a RecordIO file and to open the data, each loader worker's own memory over one epoch,
and faces per second on one core against torchvision's ImageFolder on the same JPEGs. The default size writes
about 5.5 GB to --scratch, and needs twice that while the store is written.
"""

import argparse
import struct
import tempfile
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
import torch
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

from benchmarks.measure import hardware, isolated, seconds
from datamodules.faces.crop_settings import ALIGNED_SIZE, CropSettings
from datamodules.recognition.datamodule import RecognitionDataModule
from datamodules.sources import bupt_balancedface
from datamodules.sources.recordio import HEADER, MAGIC, PART
from datamodules.store_writer import write_store
from datamodules.training_set import TrainingBatches

DATASET = "bupt_balancedface"
BATCH_SIZE = 32
DISTINCT_IMAGES = 4096
MEMORY_SAMPLES = 10
MB = 1e6


def jpegs(count: int) -> list[bytes]:
    """Smooth noise. Its JPEGs have about 4 KB; Balancedface's have about 5."""
    generator = np.random.default_rng(0)
    coarse = (generator.integers(256, size=(12, 12, 3), dtype=np.uint8) for _ in range(count))
    images = (
        cv2.resize(image, (ALIGNED_SIZE, ALIGNED_SIZE), interpolation=cv2.INTER_CUBIC) for image in coarse
    )
    return [cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes() for image in images]


def write_download(folder: Path, records: int, identities: int) -> None:
    """Its records hold one byte for an image, since listing reads only their headers."""
    people = (np.arange(records) * identities // records).tolist()
    size = PART.size + HEADER.size + 4
    with (folder / "train.rec").open("wb") as rec:
        rec.writelines(
            PART.pack(MAGIC, HEADER.size + 1) + HEADER.pack(0, person, 0, 0) + struct.pack("<I", 1)
            for person in people
        )
    (folder / "train.idx").write_text("".join(f"{key}\t{key * size}\n" for key in range(records)))
    lines = (f"m.0{person:05x}/{n}-FaceId-0.jpg\t{person}\t{person % 4}\n" for n, person in enumerate(people))
    (folder / "train_balancedface.lst").write_text("".join(lines))


def list_and_store(folder: Path) -> float:
    """Seconds to list the download. The store gets its records, with real JPEGs for images."""
    start = time.perf_counter()
    records = bupt_balancedface.read(folder).records
    elapsed = time.perf_counter() - start
    images = jpegs(min(len(records), DISTINCT_IMAGES))
    samples = ((record, [images[n % len(images)]]) for n, record in enumerate(records))
    write_store(folder / DATASET, DATASET, CropSettings("aligned", ALIGNED_SIZE), samples, synthetic=True)
    return elapsed


def loader(data: RecognitionDataModule, workers: int) -> DataLoader:
    faces = data.training_set
    batches = TrainingBatches(len(faces) // BATCH_SIZE, BATCH_SIZE, 0, 1, lambda: (0, 0))
    return DataLoader(faces, sampler=batches, batch_size=None, num_workers=workers)


def open_and_run_epoch(root: Path, workers: int) -> tuple[float, list[float]]:
    """Seconds to open, and the largest worker's own memory in MB at even steps through an epoch."""
    cv2.setNumThreads(0)
    start = time.perf_counter()
    data = RecognitionDataModule(str(root), DATASET)
    _ = data.model_arguments(), data.training_subjects(), data.training_set, data.dev_set
    elapsed = time.perf_counter() - start
    # A spawned process spawns its own children; `fit` forks them.
    torch.multiprocessing.set_start_method("fork", force=True)
    batches, memory = loader(data, workers), []
    for step, _ in enumerate(batches, 1):
        if step % max(1, len(batches) // MEMORY_SAMPLES) == 0:
            memory.append(max(map(own_memory, psutil.Process().children())))
    return elapsed, memory


def own_memory(worker: psutil.Process) -> float:
    """Pages that only this process has written. The mapped crops are the system's cache, not its own."""
    return sum(region.private_dirty for region in worker.memory_maps() if ".arrow" not in region.path) / MB


def faces_per_second(root: Path, count: int) -> tuple[float, float]:
    """Ours and ImageFolder's, each shuffled, mirrored and batched as uint8, in this process on one thread."""
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    for number, image in enumerate(jpegs(count)):
        (folder := root / "tree" / str(number // 45)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(image)
    tree = ImageFolder(root / "tree", v2.Compose([v2.RandomHorizontalFlip(), v2.PILToTensor()]))
    ours, plain = (
        loader(RecognitionDataModule(str(root), DATASET), 0),
        DataLoader(tree, BATCH_SIZE, shuffle=True),
    )
    steps = min(len(ours), count // BATCH_SIZE)

    def rate(batches: Iterable[Any]) -> float:
        return steps * BATCH_SIZE / seconds(lambda: sum(1 for _ in islice(batches, steps)))

    return rate(ours), rate(plain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_300_000)
    parser.add_argument("--identities", type=int, default=28_000)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument(
        "--scratch", type=Path, help="where the data is generated (default: a temporary folder)"
    )
    options = parser.parse_args()
    print(f"{options.records:,} generated records of {options.identities:,} identities; {hardware()}")
    with tempfile.TemporaryDirectory(dir=options.scratch) as name:
        root = Path(name)
        write_download(root, options.records, options.identities)
        listing = isolated(list_and_store, root)
        print(f"list the RecordIO form: {listing.value:.1f} s")
        opening, memory = isolated(open_and_run_epoch, root, options.workers).value
        print(f"open the DataModule: {opening:.1f} s (target: under 5)")
        print(f"a worker's own MB over an epoch: {[round(mb) for mb in memory]} (target: under 100, flat)")
        ours, plain = isolated(faces_per_second, root, min(options.records, DISTINCT_IMAGES)).value
        print(f"faces/s on one core: {ours:,.0f}; ImageFolder {plain:,.0f}; {ours / plain:.1f}x (target: 2x)")


if __name__ == "__main__":
    main()

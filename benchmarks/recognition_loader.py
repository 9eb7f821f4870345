"""The recognition DataModule at BUPT-Balancedface's size, on generated JPEG records.

Reports the time to list a RecordIO file and to open the data, and each loader worker's own memory over one
epoch. The default size writes about 5.5 GB to --scratch, and needs twice that while the store is written.
"""

import argparse
import struct
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.loaders import training_loader
from benchmarks.measure import hardware, isolated
from benchmarks.stores import write_aligned
from datamodules.recognition.datamodule import RecognitionDataModule
from datamodules.sources import bupt_balancedface
from datamodules.sources.recordio import HEADER, MAGIC, PART

DATASET = "bupt_balancedface"
MEMORY_SAMPLES = 10
MB = 1e6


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
    write_aligned(folder / DATASET, DATASET, records)
    return elapsed


def open_and_run_epoch(root: Path, workers: int) -> tuple[float, list[float]]:
    """Seconds to open, and the largest worker's own memory in MB at even steps through an epoch."""
    cv2.setNumThreads(0)
    start = time.perf_counter()
    data = RecognitionDataModule(str(root), DATASET)
    _ = data.model_arguments(), data.training_subjects(), data.training_set, data.dev_set
    _ = data.fingerprints(), data.training_content()
    elapsed = time.perf_counter() - start
    batches, memory = training_loader(data, workers), []
    for step, _ in enumerate(batches, 1):
        if step % max(1, len(batches) // MEMORY_SAMPLES) == 0:
            memory.append(max(map(own_memory, psutil.Process().children())))
    return elapsed, memory


def own_memory(worker: psutil.Process) -> float:
    """Pages that only this process has written. The mapped crops are the system's cache, not its own."""
    return sum(region.private_dirty for region in worker.memory_maps() if ".arrow" not in region.path) / MB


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


if __name__ == "__main__":
    main()

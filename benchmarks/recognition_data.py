"""The recognition DataModule at BUPT-Balancedface's size, on generated JPEG records.

The large input writes about 5.5 GB to the temporary folder, and twice that while its store is written.
"""

import struct
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.loaders import training_loader
from benchmarks.measure import isolated
from benchmarks.results import Result, Target
from benchmarks.stores import write_aligned
from datamodules.recognition.datamodule import RecognitionDataModule
from datamodules.sources import bupt_balancedface
from datamodules.sources.recordio import HEADER, MAGIC, PART

DATASET = "bupt_balancedface"
SIZES = ((130_000, 2800), (1_300_000, 28_000))  # records, identities
WORKERS, MEMORY_SAMPLES = 2, 10
MB = 1e6


def results(scratch: Path, tiny: bool) -> Iterator[Result]:
    for records, identities in ((400, 20),) if tiny else SIZES:
        (root := scratch / str(records)).mkdir()
        write_download(root, records, identities)
        yield Result("listing a RecordIO file", records, "records", isolated(list_and_store, root))
        opening, memory = isolated(open_and_run_epoch, root).split()
        note = f"a loader worker's own MB through an epoch: {[round(mb) for mb in memory]}"
        yield Result("opening the DataModule", records, "records", opening, None, Target(seconds=5), note)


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


def open_and_run_epoch(root: Path) -> tuple[float, list[float]]:
    """Seconds to open, and the largest worker's own memory in MB at even steps through an epoch."""
    cv2.setNumThreads(0)
    start = time.perf_counter()
    data = RecognitionDataModule(str(root), DATASET)
    _ = data.model_arguments(), data.training_subjects(), data.training_set, data.dev_set
    _ = data.fingerprints(), data.training_content()
    elapsed = time.perf_counter() - start
    batches, memory = training_loader(data, WORKERS), []
    for step, _ in enumerate(batches, 1):
        if step % max(1, len(batches) // MEMORY_SAMPLES) == 0:
            memory.append(max(map(own_memory, psutil.Process().children())))
    return elapsed, memory


def own_memory(worker: psutil.Process) -> float:
    """Pages that only this process has written. The mapped crops are the system's cache, not its own."""
    return sum(region.private_dirty for region in worker.memory_maps() if ".arrow" not in region.path) / MB

"""From a listing to a prepared dataset, in parallel and resumably."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from datamodules.errors import DataError
from datamodules.faces.crop_settings import CropSettings
from datamodules.faces.detectors import shared_detector
from datamodules.faces.extraction import Extracted, extract, needs_detector
from datamodules.faces.media import IMAGE_SUFFIXES, ImageFile, MediaFile
from datamodules.sources.aligned import AlignedFile
from datamodules.sources.records import Listing, Record
from datamodules.store_writer import StoreWriter

# Records per task: enough to hide the hand-over to a worker, few enough to keep every worker busy.
VIDEOS_PER_TASK, STILLS_PER_TASK, ALIGNED_PER_TASK = 1, 8, 256
TASKS_AHEAD_PER_WORKER = 4


def prepare(
    listing: Listing,
    folder: Path,
    *,
    dataset: str,
    crop: CropSettings,
    frames: int,
    synthetic: bool,
    workers: int,
    show_progress: Callable[[int, int], None],
) -> int:
    """Crop what `folder` does not hold yet, and return how many samples it held already.

    Samples that failed before are tried again, since their files may have been mended.
    """
    records = listing.records
    _file_stamp.cache_clear()
    keys = np.array([_key(record) for record in records])
    if any(map(needs_detector, records)):
        shared_detector(crop.detector)  # fail before anything is written; forked workers inherit it
    aligned = isinstance(records[0].media, AlignedFile)
    with StoreWriter(folder, dataset, crop, frames, synthetic, aligned) as writer:
        saved = writer.saved_keys()
        keys = _with_earlier_names(records, keys, saved)
        if strangers := np.setdiff1d(saved, keys).size:
            raise DataError(
                f"{folder} holds {strangers:,} samples that are not in this source, or have changed in it. "
                "Use another --name, or delete that folder to prepare it afresh."
            )
        positions = np.flatnonzero(~np.isin(keys, saved)).tolist()
        results = _extract_all([records[position] for position in positions], crop, frames, workers)
        problems = {}
        for done, (position, extracted) in enumerate(zip(positions, results, strict=True), len(saved) + 1):
            writer.add(int(keys[position]), extracted)
            if extracted.problem:
                problems[position] = extracted.problem
            show_progress(done, len(records))
        if len(problems) == len(records):
            cure = (
                " Without --aligned, faces are found and aligned in pictures of any size." if aligned else ""
            )
            raise DataError(f"No sample gave a face. The first, {records[0].sample}: {problems[0]}.{cure}")
        writer.finish(records, keys, problems, listing.pairs, listing.notes)
    return len(saved)


def _key(record: Record) -> int:
    """Changes with the sample's name or file, but not when the download is moved."""
    text = f"{record.sample}|{record.landmarks}|{_file_stamp(getattr(record.media, 'path', None))}"
    return int.from_bytes(hashlib.blake2b(os.fsencode(text), digest_size=8).digest(), signed=True)


def _with_earlier_names(records: list[Record], keys: np.ndarray, saved: np.ndarray) -> np.ndarray:
    """A folder that wrapped all samples was left out of their names, and joins them once it has a sibling."""
    orphans = set(np.setdiff1d(saved, keys).tolist())
    claimants = defaultdict(list)
    for position in np.flatnonzero(~np.isin(keys, saved)).tolist() if orphans else ():
        record = records[position]
        while "/" in record.sample:
            record = replace(record, sample=record.sample.partition("/")[2])
            if (key := _key(record)) in orphans:
                claimants[key].append(position)
    keys = keys.copy()
    for key, (position, *rivals) in claimants.items():
        if not rivals:
            keys[position] = key
    return keys


@lru_cache(maxsize=16)  # a million records can share one file
def _file_stamp(path: Path | None) -> str:
    if path is None or not path.exists():
        return ""
    status = path.stat()
    return f"{status.st_size}|{int(status.st_mtime)}"


def _extract_all(records: list[Record], crop: CropSettings, frames: int, workers: int) -> Iterator[Extracted]:
    """Results in order, with a bounded number waiting in memory."""
    size = _records_per_task(records[0]) if records else 1
    tasks = [records[start : start + size] for start in range(0, len(records), size)]
    workers = min(workers, len(tasks))
    if workers <= 1:
        yield from (extract(record, crop, frames) for record in records)
        return
    pool = ProcessPoolExecutor(workers, initializer=_start_worker)
    waiting: deque[tuple[Record, Future[list[Extracted]]]] = deque()
    try:
        for task in tasks:
            waiting.append((task[0], pool.submit(_extract_task, task, crop, frames)))
            while waiting and (task is tasks[-1] or len(waiting) > TASKS_AHEAD_PER_WORKER * workers):
                yield from waiting[0][1].result()
                waiting.popleft()
    except BrokenProcessPool as error:
        raise DataError(
            f"A worker died at or shortly after {waiting[0][0].sample}, perhaps out of memory. Finished work "
            "is kept: run the command again, with fewer --workers if it recurs."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _records_per_task(record: Record) -> int:
    if not hasattr(record.media, "frames"):
        return ALIGNED_PER_TASK
    if isinstance(record.media, ImageFile | MediaFile) and record.media.path.suffix.lower() in IMAGE_SUFFIXES:
        return STILLS_PER_TASK
    return VIDEOS_PER_TASK


def _extract_task(records: list[Record], crop: CropSettings, frames: int) -> list[Extracted]:
    return [extract(record, crop, frames) for record in records]


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent saves its work, then stops the pool
    cv2.setNumThreads(0)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphan would hold the folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
